---
- name: Check the hosts
  ansible.builtin.import_tasks: first.yml

- name: Explain the policy
  hpc_policy.slurm.explain:
  register: policy_explain
  when: policy_is_first | bool

- name: Show the result
  ansible.builtin.debug:
    msg: "{{ policy_explain.printed }}"
  when: policy_is_first | bool
