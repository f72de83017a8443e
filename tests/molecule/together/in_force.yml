---
- name: Ask whichever slurmctld is in control
  hosts: gpu1
  gather_facts: false
  become: true
  vars:
    as_alice: setpriv --reuid=alice --regid=alice --init-groups
  tasks:
    - name: Run a job, which is routed and protected
      ansible.builtin.command: >-
        {{ as_alice }} srun -D/ -t5 --immediate=120 --gres=gpu:2 sh -c 'squeue -h -j $SLURM_JOB_ID -o "%P %q %Q"'
      register: job
      changed_when: false
      failed_when: job.stdout is not match('gpu@gpu[12] shared 4294963200$')

    - name: Ask for a whole node
      ansible.builtin.command: "{{ as_alice }} sbatch -D/ --gres=gpu:4 --wrap=true"
      register: refused
      changed_when: false
      failed_when: "'at most 3 of gres/gpu on a node' not in refused.stderr"

    - name: Submit more than fits
      ansible.builtin.command: "{{ as_alice }} sbatch -D/ -o/dev/null -t5 -J extra -a1-3 --gres=gpu:3 --wrap='sleep 300'"
      changed_when: true

    - name: See that a balancer ranks what waits beyond the allowance
      ansible.builtin.command: squeue -hr -n extra -t PD -o "%r"
      register: waiting
      changed_when: false
      until: "'BeginTime' in waiting.stdout"
      retries: 60
      delay: 1

    - name: Cancel those jobs
      ansible.builtin.command: scancel -n extra
      changed_when: true

    - name: See the long job, the allocation and the reservation
      ansible.builtin.shell: "{{ item.ask }}"  # noqa: command-instead-of-shell
      register: answer
      changed_when: false
      until: answer.stdout is search(item.expect)
      retries: 30
      delay: 1
      loop:
        - {ask: "squeue -hn witness -O State:8,RestartCnt:1", expect: ^RUNNING 0$}
        - {ask: squeue -hu carol -t R -o %q, expect: grant}
        - {ask: scontrol show reservation maint, expect: "StartTime=2090-03-02T08:00:00"}
