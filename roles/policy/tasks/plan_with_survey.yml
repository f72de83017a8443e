---
- name: Plan, and apply what needs no other host
  hpc_policy.slurm.policy:
    from_variables: true
    mode: "{{ policy_mode }}"
    internal:
      controllers: "{{ policy_controllers }}"
      hosts: "{{ policy_hosts }}"
      with_usage: "{{ policy_ledger_follows | bool }}"
      parts: "{{ policy_parts }}"
      surveyed: true
  register: policy_run
