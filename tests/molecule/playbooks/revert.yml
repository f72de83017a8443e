---
- name: Revert the inventory
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  tasks:
    - name: Take the policy out
      ansible.builtin.file:
        path: "{{ site }}/group_vars/all/{{ item }}"
        state: absent
      loop: [policy.yml, scratch.yml]
