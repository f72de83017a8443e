---
# One plan covers all parts, so its tasks cannot carry their tags: to skip one would be to skip them all.
- name: See whether a tag of the site's selects this role
  ansible.builtin.set_fact:
    policy_site_tagged: true
  when: "'all' not in ansible_run_tags"

- name: Show the parts that the tags select  # noqa: run-once[task]
  ansible.builtin.debug:
    var: policy_parts
  run_once: true
  tags: [never, policy, scratch_quota, protected_gpus]

# Even a task that is skipped takes time and lines, so those that few runs need lie in files of their own.
- name: Check the controllers
  ansible.builtin.include_tasks:
    file: controllers.yml
    apply:
      tags: [always]
  when:
    - policy_is_selected | bool or 'ledger' in ansible_run_tags
    - policy_controllers | length > 1 or not policy_has_first | bool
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
