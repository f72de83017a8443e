---
- name: Check each node's scratch disk
  hpc_policy.slurm.host_files:
    stage: survey
    source: "{{ policy_question }}"
    host: "{{ inventory_hostname }}"
    bin_dir: "{{ slurm_policy_bin_dir | default(omit, true) }}"
  register: policy_survey

- name: Plan, and converge QOS, accounts and associations
  hpc_policy.slurm.policy:
    from_variables: true
    mode: "{{ policy_mode }}"
    internal:
      pause: "{{ ansible_play_hosts | length > 1 }}"
      with_usage: "{{ policy_with_usage | bool }}"
      parts: "{{ policy_parts }}"
      surveyed: true
  register: policy_run
  when: policy_is_first | bool

- name: Pass on what the other hosts need
  ansible.builtin.import_tasks: share.yml
