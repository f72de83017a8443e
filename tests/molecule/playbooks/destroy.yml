---
- name: Remove the sandbox
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  tasks:
    - name: Stop Slurm
      ansible.builtin.command:
        argv: ["{{ sandbox }}", down, --name, "{{ sandbox_name }}"]
      changed_when: true

    - name: Remove the site's inventory
      ansible.builtin.file:
        path: "{{ site }}"
        state: absent
