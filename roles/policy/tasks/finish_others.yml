---
- name: Restart the backup controllers whose hooks have changed
  hpc_policy.slurm.backup_controller:
    state: restarted
    stop_command: "{{ slurm_policy_stop_command | default(omit, true) }}"
    start_command: "{{ slurm_policy_start_command | default(omit, true) }}"
    restart_timeout: "{{ slurm_policy_restart_timeout | default(omit) }}"
    bin_dir: "{{ slurm_policy_bin_dir | default(omit, true) }}"
  when:
    - policy_files.restarts | default(false)
    - policy_controllers[0] in ansible_play_hosts

- name: Remove the files that slurm.conf no longer names
  hpc_policy.slurm.host_files:
    stage: remove
    source: "{{ policy_hosts.files }}"
    host: "{{ inventory_hostname }}"
    backup: "{{ policy_is_backup }}"
    bin_dir: "{{ slurm_policy_bin_dir | default(omit, true) }}"
  when:
    - policy_files.removes | default(false)
    - policy_controllers[0] in ansible_play_hosts and not policy_copy.reloads | default(false)
