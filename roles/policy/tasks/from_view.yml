---
- name: Check the hosts
  ansible.builtin.import_tasks: first.yml
  tags: [always]

- name: Plan from the view
  hpc_policy.slurm.policy:
    from_variables: true
    mode: plan
    internal:
      with_usage: "{{ policy_ledger_follows | bool }}"
      parts: "{{ policy_parts }}"
  vars:
    policy_with_ledger: true
  check_mode: true
  register: policy_result
  when: policy_is_first | bool
  tags: [always]

- name: Show the plan
  ansible.builtin.debug:
    msg: "{{ policy_result.printed_plan }}"
  when: policy_is_first | bool
  tags: [always]
