---
- name: Restart the backup controllers whose hooks have changed
  hpc_policy.slurm.backup_controller:
    state: restarted
    stop_command: "{{ slurm_policy_stop_command | default(omit, true) }}"
    start_command: "{{ slurm_policy_start_command | default(omit, true) }}"
    restart_timeout: "{{ slurm_policy_restart_timeout | default(omit) }}"
    bin_dir: "{{ slurm_policy_bin_dir | default(omit, true) }}"
  when:
    - policy_prepared.restarts | default(false)
    - policy_has_first | bool and hostvars[policy_controllers[0]].policy_resumed is succeeded

- name: Remove what slurm.conf no longer names, or put the old files back
  hpc_policy.slurm.other_hosts:
    step: finish
    controllers: "{{ policy_controllers }}"
    bin_dir: "{{ slurm_policy_bin_dir | default(omit, true) }}"

- name: Let other runs in, and name the hosts that were not reached
  hpc_policy.slurm.other_hosts:
    step: end
    controllers: "{{ policy_controllers }}"
  when: policy_is_first | bool
