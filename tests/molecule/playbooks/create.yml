---
- name: Start the sandbox
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  tasks:
    - name: Start Slurm
      ansible.builtin.command:
        argv: "{{ [sandbox, 'up', '--name', sandbox_name, '--set', 'PreemptType=preempt/qos', '--set', 'PreemptMode=REQUEUE'] + sandbox_options }}"
      register: started
      changed_when: true

    - name: Keep the bytecode of Ansible's modules, which the guest is slow to compile
      ansible.builtin.command:
        argv: "{{ [sandbox, 'exec', '--name', sandbox_name, 'sh', '-c', replace] }}"
        stdin: "{{ lookup('ansible.builtin.file', playbook_dir ~ '/../../support/zip_bytecode.py') }}"
      vars:
        replace: cd /usr/lib/python3.* && rm sitecustomize.py && cat >sitecustomize.py
      when: "'--xfs' in sandbox_options"
      changed_when: true

    - name: Make the site's inventory
      ansible.builtin.file:
        path: "{{ site }}/group_vars/all"
        state: directory
        mode: "0755"

    - name: Name the hosts
      ansible.builtin.copy:
        src: "{{ started.stdout }}"
        dest: "{{ site }}/hosts"
        mode: "0644"

    - name: Declare the policy
      ansible.builtin.copy:
        src: "{{ item }}"
        dest: "{{ site }}/group_vars/all/"
        mode: "0644"
      loop: "{{ ['base.yml', 'policy.yml'] + (['scratch.yml', 'no_systemd.yml'] if '--xfs' in sandbox_options else []) }}"
