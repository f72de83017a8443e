---
- name: Check the hosts
  ansible.builtin.import_tasks: first.yml

- name: Capture a view of the cluster
  hpc_policy.slurm.capture:
  register: policy_capture
  when: policy_is_first | bool

- name: Show the result
  ansible.builtin.debug:
    msg: "{{ policy_capture.printed }}"
  when: policy_is_first | bool
