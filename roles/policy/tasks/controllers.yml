---
- name: Require the first controller
  ansible.builtin.import_tasks: first.yml

- name: Reach the backup controllers
  hpc_policy.slurm.conf_restore:  # without options it does nothing, but it names the cure for a Python that is too old
  when: policy_is_backup | bool and policy_needs_backups | bool

- name: Require every backup controller  # noqa: run-once[task]
  hpc_policy.slurm.other_hosts:
    step: require_backups
    controllers: "{{ policy_controllers }}"
  when: policy_needs_backups | bool
  run_once: true
