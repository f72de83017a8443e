---
- name: Check the hosts
  ansible.builtin.import_tasks: first.yml

- name: Read the history
  hpc_policy.slurm.history:
  register: policy_history
  when: policy_is_first | bool

- name: Show the result
  ansible.builtin.debug:
    msg: "{{ policy_history.printed }}"
  when: policy_is_first | bool
