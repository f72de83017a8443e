---
- name: Compare the cluster with how it was found
  hosts: sandbox
  gather_facts: false
  become: true
  vars_files: [vars.yml]
  tasks:
    - name: Compare the state
      ansible.builtin.shell: ({{ show_state }}) | diff /root/found-$(uname -n) -
      changed_when: false
