---
- name: Bring the primary back, as the manual says
  hosts: ctl
  gather_facts: false
  become: true
  vars_files: [../playbooks/vars.yml, vars.yml]
  tasks:
    - name: Catch its files up, while its slurmctld is still stopped
      delegate_to: localhost
      become: false
      block:
        - name: Apply with the backup first
          ansible.builtin.command: "{{ apply }}"
          changed_when: true

        - name: Put the primary first again
          ansible.builtin.replace:
            path: "{{ site }}/hosts"
            regexp: ^ctl2\nctl$
            replace: ctl\nctl2

    - name: Start its slurmctld
      ansible.builtin.systemd_service:
        name: slurmctld
        state: started

    - name: Wait until it is in control
      ansible.builtin.shell: scontrol ping | grep -c 'is UP'; sinfo -hp gpu@gpu1 -o %L  # noqa: risky-shell-pipe
      register: answer
      changed_when: false
      until: answer.stdout_lines == ['2', '30:00']
      retries: 60
      delay: 1

    - name: Apply the charge that had to wait, twice
      ansible.builtin.shell: mv {{ site }}/../charge.yml {{ variables }}/ && {{ apply }} && {{ apply }}
      register: run
      changed_when: true
      failed_when: run.rc != 0 or not run.stdout.endswith('Nothing was changed.')
      delegate_to: localhost
      become: false

    - name: See both charges, once each, and both controllers
      ansible.builtin.shell: sshare -hPo rawusage -A lab; scontrol ping | grep -c 'is UP'  # noqa: risky-shell-pipe
      register: answer
      changed_when: false
      failed_when: answer.stdout is not match('(69[0-9]|700)\n2$')
