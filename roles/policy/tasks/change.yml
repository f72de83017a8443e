---
- name: Prepare the other hosts
  ansible.builtin.import_tasks: prepare.yml

- name: Apply, and finish whatever comes of that
  block:
    - name: Apply
      ansible.builtin.import_tasks: apply.yml

  always:
    - name: Finish
      ansible.builtin.import_tasks: finish.yml
