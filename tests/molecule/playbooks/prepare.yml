---
- name: Note how the cluster is found
  hosts: sandbox
  gather_facts: false
  become: true
  vars_files: [vars.yml]
  tasks:
    - name: Make an account by hand
      ansible.builtin.command: sacctmgr -i add account lab fairshare=3
      changed_when: true
      when: inventory_hostname == 'ctl'

    - name: Save the state
      ansible.builtin.shell: ({{ show_state }}) >/root/found-$(uname -n)
      changed_when: true
