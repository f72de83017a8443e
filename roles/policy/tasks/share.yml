---
- name: Pass on what the other hosts need  # noqa: run-once[task]
  ansible.builtin.set_fact:
    policy_hosts: "{{ hostvars[policy_controllers[0]].policy_run.hosts | default({}) if policy_is_well | bool else {} }}"
    policy_question: "{{ hostvars[policy_controllers[0]].policy_run.survey | default('') if policy_is_well | bool else '' }}"
  vars:
    policy_is_well: "{{ policy_controllers[0] in ansible_play_hosts }}"
  run_once: true
