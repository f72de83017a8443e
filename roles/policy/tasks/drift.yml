---
- name: Check the hosts
  ansible.builtin.import_tasks: hosts.yml

- name: Compare the cluster with the inventory
  ansible.builtin.import_tasks: start.yml
  vars:
    policy_mode: drift
    policy_with_usage: true

- name: Compare the other hosts
  ansible.builtin.include_tasks:
    file: follow.yml
    apply:
      check_mode: true
  when: policy_hosts | length > 0

- name: Fail on a host whose files differ  # noqa: no-handler
  ansible.builtin.fail:
    msg: >-
      {{ (policy_files.files | default([]) + policy_copy.files | default([])) | join(', ') }} on this host differ from
      the controller's, or from the inventory.
  when: policy_files | default({}) is changed or policy_copy | default({}) is changed
