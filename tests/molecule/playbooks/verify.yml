---
- name: Ask Slurm
  hosts: slurm_controller
  gather_facts: false
  become: true
  vars_files: [vars.yml]
  vars:
    as_alice: setpriv --reuid=alice --regid=alice --init-groups env -u TMPDIR
    has_scratch: "{{ '--xfs' in sandbox_options }}"
  tasks:
    - name: Run a job, which is routed and protected
      ansible.builtin.command: >-
        {{ as_alice }} srun -D/ -w gpu2 --gres=gpu:1{{ ',local:1' if has_scratch else '' }}
        sh -c 'squeue -h -j $SLURM_JOB_ID -o "%P %q %Q"; df -BG --output=size $TMPDIR | tail -1'
      register: job
      changed_when: false
      failed_when: >-
        job.stdout_lines[0] != 'gpu@gpu2 shared 4294963200' or (has_scratch and job.stdout_lines[1] | trim != '1G')

    - name: Ask for what is not allowed
      ansible.builtin.command: "{{ as_alice }} sbatch -D/ {{ item.options }} --wrap=true"
      register: refused
      changed_when: false
      failed_when: item.answer not in refused.stderr
      loop:
        - {options: --gres=gpu:4, answer: at most 3 of gres/gpu on a node}
        - {options: --partition=gpu1, answer: Invalid qos}

    - name: Read the charge and the shares
      ansible.builtin.command: sshare -hPo rawshares,rawusage -A lab
      register: shares
      changed_when: false
      failed_when: shares.stdout is not match('10[|](49[0-9]|500)$')
