---
- name: Find out whether slurmctld has to stop
  hpc_policy.slurm.usage_ledger:
    from_variables: true
    internal:
      preview: true
      follows: policy_result
  register: ledger_preview
  changed_when: false
  diff: false
  when: ledger_is_first | bool and ledger_controllers | length > 1 and not ansible_check_mode

- name: Apply the entries, with the backup controllers stopped
  module_defaults:
    hpc_policy.slurm.backup_controller:
      stop_command: "{{ slurm_policy_stop_command | default(omit, true) }}"
      start_command: "{{ slurm_policy_start_command | default(omit, true) }}"
      restart_timeout: "{{ slurm_policy_restart_timeout | default(omit) }}"
      bin_dir: "{{ slurm_policy_bin_dir | default(omit, true) }}"
  block:
    - name: Stop the backup controllers
      hpc_policy.slurm.backup_controller:
        state: stopped
      register: ledger_stopped
      when:
        - not ledger_is_first | bool and ledger_controllers[0] in ansible_play_hosts
        - hostvars[ledger_controllers[0]].ledger_preview.ledger.restarts | default(false)

    - name: Apply and reverse ledger entries
      hpc_policy.slurm.usage_ledger:
        from_variables: true
        internal:
          follows: policy_result
      register: ledger_result
      when: ledger_is_first | bool

  always:
    - name: Start the backup controllers again
      hpc_policy.slurm.backup_controller:
        state: started
      when: ledger_stopped is changed or ledger_stopped is failed

- name: Show the ledger
  ansible.builtin.debug:
    msg: "{{ ledger_result.printed_plan }}"
  # A preview of the policy has shown the same.
  when: ledger_is_first | bool and not (ansible_check_mode and policy_result.ledger is defined)
