---
- name: Require the first controller
  ansible.builtin.import_tasks: first.yml

- name: Reach the backup controllers
  hpc_policy.slurm.conf_restore:  # without options it does nothing, but it names the cure for a Python that is too old
  when: policy_is_backup | bool and policy_needs_backups | bool

- name: Require every backup controller  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: >-
      {{ policy_lost_controllers | join(', ') }} failed, and would take over with an old slurm.conf. Repair that and
      run again, or leave it out with --limit.
  when: policy_lost_controllers | length > 0 and policy_needs_backups | bool
  run_once: true
