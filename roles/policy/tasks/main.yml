---
- name: Check the hosts
  ansible.builtin.import_tasks: hosts.yml
  tags: [policy, ledger]

- name: Converge the policy
  ansible.builtin.import_tasks: converge.yml
  tags: [policy]
