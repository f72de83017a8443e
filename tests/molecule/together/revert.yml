---
- name: Revert it all, while jobs still come
  hosts: ctl
  gather_facts: false
  become: true
  vars_files: [../playbooks/vars.yml, vars.yml]
  tasks:
    - name: Take the policy out
      ansible.builtin.file:
        path: "{{ variables }}/{{ item }}.yml"
        state: absent
      loop: [policy, charge, exception, meanwhile]
      delegate_to: localhost
      become: false

    - name: Apply until all that had jobs has gone
      ansible.builtin.command: "{{ apply }} -e slurm_policy_when_busy=retire -e slurm_policy_max_removals=100"
      register: run
      changed_when: true
      until: run.rc != 0 or ('no changes' in run.stdout and 'Warning' not in run.stdout)
      retries: 12
      delay: 3
      delegate_to: localhost
      become: false

    - name: See that no job has failed, and that the long one still runs
      ansible.builtin.shell: sacct -nXaP -S now-1days --name=load,witness -o JobName,State | sort -u  # noqa: risky-shell-pipe
      register: states
      changed_when: false
      failed_when: >-
        'witness|RUNNING' not in states.stdout_lines or
        states.stdout_lines | reject('search', '[|](COMPLETED|RUNNING|PENDING|REQUEUED|PREEMPTED)$') | list | length > 0
