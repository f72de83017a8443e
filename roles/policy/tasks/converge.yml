---
- name: Reach the backup controllers
  ansible.builtin.ping:
  when: inventory_hostname in policy_controllers[1:]

- name: Start on the first controller
  ansible.builtin.include_tasks: start.yml
  when: policy_is_first | bool

- name: Follow on the other hosts
  ansible.builtin.import_tasks: copies.yml

- name: Finish on the first controller
  ansible.builtin.include_tasks: finish.yml
  when: policy_is_first | bool
