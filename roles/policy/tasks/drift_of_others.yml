---
- name: Look at the other hosts
  ansible.builtin.import_tasks: look.yml

- name: Find those that differ
  ansible.builtin.import_tasks: compare.yml

- name: Say how they differ
  ansible.builtin.import_tasks: differences.yml
