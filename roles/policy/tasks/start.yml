---
- name: Plan, and converge QOS, accounts and associations
  hpc_policy.slurm.policy:
    from_variables: true
    mode: "{{ policy_mode }}"
    internal:
      pause: "{{ ansible_play_hosts | length > 1 }}"
      with_usage: "{{ policy_with_usage | bool }}"
      parts: "{{ policy_parts }}"
  register: policy_run
  when: policy_is_first | bool

- name: Pass on what the other hosts need
  ansible.builtin.import_tasks: share.yml

# With scratch quotas, the task above has only asked for a survey.
- name: Start again, knowing the nodes
  ansible.builtin.include_tasks: survey.yml
  when: policy_question | length > 0
