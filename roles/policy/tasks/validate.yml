---
- name: Check the hosts
  ansible.builtin.import_tasks: first.yml

- name: Validate the inventory
  hpc_policy.slurm.policy:
    from_variables: true
    mode: validate
    internal:
      parts: "{{ policy_offered }}"
  when: policy_is_first | bool
