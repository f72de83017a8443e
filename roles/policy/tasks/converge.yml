---
- name: Reach the backup controllers
  hpc_policy.slurm.conf_restore:  # without options it does nothing, but it names the cure for a Python that is too old
  when: policy_is_backup | bool

- name: Stop without a backup controller
  ansible.builtin.import_tasks: require.yml
  vars:
    policy_needed: []

# With other hosts in the play, this pauses before the edit of slurm.conf.
- name: Start on the first controller
  ansible.builtin.import_tasks: start.yml
  vars:
    policy_mode: apply
    policy_with_usage: "{{ policy_ledger_follows }}"

- name: Follow on the other hosts
  ansible.builtin.include_tasks: follow.yml
  when: policy_hosts.conf | default({}) | length > 0 or policy_hosts.files | default('') | length > 0

- name: Finish, or have every host keep its old files
  block:
    - name: Finish on the first controller
      ansible.builtin.include_tasks: finish.yml
      when: policy_is_first | bool

  always:
    - name: Put the old files back, as the first controller has them
      hpc_policy.slurm.conf_restore:
        conf: "{{ policy_copy.old_conf | default(omit) }}"
        script: "{{ policy_files.old_script | default(omit) if policy_restored.script else omit }}"
      vars:
        policy_restored: "{{ hostvars[policy_controllers[0]].policy_resumed.restored | default({}) }}"
      when:
        - policy_copy.old_conf | default('') | length > 0 or policy_files.old_script | default('') | length > 0
        - policy_restored | length > 0

- name: Restart the backup controllers whose hooks have changed
  hpc_policy.slurm.backup_controller:
    state: restarted
    stop_command: "{{ slurm_policy_stop_command | default(omit, true) }}"
    start_command: "{{ slurm_policy_start_command | default(omit, true) }}"
    restart_timeout: "{{ slurm_policy_restart_timeout | default(omit) }}"
    bin_dir: "{{ slurm_policy_bin_dir | default(omit, true) }}"
  when:
    - policy_hosts.files | default('') | length > 0 and policy_files.restarts | default(false)
    - policy_controllers[0] in ansible_play_hosts

- name: Remove the files that slurm.conf no longer names
  hpc_policy.slurm.host_files:
    stage: remove
    source: "{{ policy_hosts.files }}"
    host: "{{ inventory_hostname }}"
    backup: "{{ policy_is_backup }}"
    bin_dir: "{{ slurm_policy_bin_dir | default(omit, true) }}"
  when:
    - policy_hosts.files | default('') | length > 0 and policy_files.removes | default(false)
    - policy_controllers[0] in ansible_play_hosts and not policy_copy.reloads | default(false)
