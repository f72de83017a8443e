---
- name: Look at the other hosts
  ansible.builtin.import_tasks: look.yml

- name: Find those that have work
  ansible.builtin.import_tasks: compare.yml

- name: Prepare them, apply, and finish
  ansible.builtin.import_tasks: change.yml
