---
- name: Have the backup take over, while the primary's host stays up
  hosts: ctl
  gather_facts: false
  become: true
  tasks:
    # Killing it would lose the last seconds of Slurm's state, and the jobs that this harms would hide any harm of ours.
    - name: Stop the primary's slurmctld
      ansible.builtin.systemd_service:
        name: slurmctld
        state: stopped

    - name: Wait for the backup to answer in its place
      ansible.builtin.command: squeue -hn witness
      register: queue
      changed_when: false
      until: queue.rc == 0
      retries: 60
      delay: 1

- name: Work on the policy meanwhile
  hosts: localhost
  gather_facts: false
  vars_files: [../playbooks/vars.yml, vars.yml]
  tasks:
    - name: Declare a second charge, and an exception that ends soon
      ansible.builtin.copy:
        dest: "{{ variables }}/{{ item.key }}.yml"
        content: "{{ item.value | to_nice_yaml }}"
        mode: "0644"
      loop: "{{ files | dict2items }}"
      vars:
        files:
          charge:
            slurm_policy_ledger__more: [{id: c2, account: lab, charge: {raw_usage: 200}, reason: a test}]
          exception:
            slurm_policy_temporary:
              - id: brief
                reason: a test
                until: "{{ '%Y-%m-%dT%H:%M:%S' | strftime(now().timestamp() + 75, utc=true) }}"
                partitions: {gpu_int: {max_time: "09:00:00"}}
                accounts: {physics: {max_jobs: 77}}

    - name: See that the ledger refuses
      ansible.builtin.command: "{{ apply }}"
      register: run
      changed_when: false
      failed_when: run.rc == 0 or 'ctl2 is in control' not in run.stdout

    - name: Apply the rest
      ansible.builtin.command: "{{ apply }} --tags policy"
      register: run
      changed_when: true
      failed_when: run.rc != 0 or 'modify account physics' not in run.stdout  # so the refused run had made no change

    - name: Put the charge aside
      ansible.builtin.command: mv {{ variables }}/charge.yml {{ site }}/../charge.yml
      changed_when: true

- name: See the exception come and go
  hosts: ctl
  gather_facts: false
  become: true
  vars_files: [../playbooks/vars.yml, vars.yml]
  vars:
    ask: sinfo -hp gpu_int@gpu1 -o %l; scontrol show assoc_mgr flags=assoc accounts=physics | grep -c MaxJobs=77
  tasks:
    - name: Ask the backup
      ansible.builtin.shell: "{{ ask }}"  # noqa: command-instead-of-shell
      register: answer
      changed_when: false
      failed_when: answer.stdout_lines != ['9:00:00', '3']

    - name: Run the scheduled job until the exception has ended
      ansible.builtin.command: "{{ apply }} -e slurm_policy_due_only=true"
      register: run
      changed_when: true
      until: run.rc != 0 or 'The plan is applied' in run.stdout
      retries: 30
      delay: 3
      delegate_to: localhost
      become: false

    - name: Ask the backup again
      ansible.builtin.shell: "{{ ask }}"  # noqa: command-instead-of-shell
      register: answer
      changed_when: false
      failed_when: answer.stdout_lines != ['8:00:00', '0']
