---
- name: Stop without a backup controller
  ansible.builtin.import_tasks: backups.yml

# With other hosts in the play, this pauses between the edit of slurm.conf and the reconfigure.
- name: Converge QOS, accounts, associations and partitions
  hpc_policy.slurm.policy:
    from_variables: true
    internal:
      pause: "{{ ansible_play_hosts | length > 1 }}"
      with_usage: "{{ policy_ledger_follows | bool }}"
  register: policy_run
