---
- name: Lose the primary's host too, but for slurmdbd
  hosts: ctl
  gather_facts: false
  become: true
  vars_files: [../playbooks/vars.yml, vars.yml]
  tasks:
    - name: Stop its balancer
      ansible.builtin.systemd_service:
        name: slurm-policy-balancer
        state: stopped

    - name: Change slurm.conf from the backup, as the manual says
      delegate_to: localhost
      become: false
      block:
        - name: Declare the change
          ansible.builtin.copy:
            dest: "{{ variables }}/meanwhile.yml"
            content: 'slurm_policy_partitions: {gpu: {default_time: "00:30:00"}}'
            mode: "0644"

        - name: Put the backup first
          ansible.builtin.replace:
            path: "{{ site }}/hosts"
            regexp: ^ctl\nctl2$
            replace: ctl2\nctl

        - name: Apply it without the primary
          ansible.builtin.command: "{{ apply }} --limit 'all:!ctl'"
          changed_when: true

    - name: See that the backup has it, and the primary's file does not
      ansible.builtin.shell: sinfo -hp gpu@gpu1 -o %L; grep -c DefaultTime /etc/slurm/slurm.conf
      register: answer
      changed_when: false
      failed_when: answer.stdout_lines != ['30:00', '0']
