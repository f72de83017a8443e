---
# Even a task that is skipped takes time and lines, so those that few runs need lie in files of their own.
- name: Check the tags and the controllers
  ansible.builtin.include_tasks: check.yml
  when: "'all' not in ansible_run_tags or policy_controllers | length > 1 or not policy_has_first | bool"
  tags: [always]

# If slurm.conf changes and other hosts may have a copy, this pauses before the edit.
- name: Plan, and apply what needs no other host
  hpc_policy.slurm.policy:
    from_variables: true
    mode: "{{ policy_mode }}"
    internal:
      controllers: "{{ policy_controllers }}"
      hosts: "{{ policy_hosts }}"
      with_usage: "{{ policy_ledger_follows | bool }}"
      parts: "{{ policy_parts }}"
  register: policy_run
  when: policy_is_first | bool and policy_is_selected | bool
  tags: [always]
