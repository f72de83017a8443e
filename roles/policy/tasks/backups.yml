---
- name: Reach the backup controllers
  hpc_policy.slurm.conf_restore:  # without options it does nothing, but it names the cure for a Python that is too old
  when: policy_is_backup | bool

- name: Stop without a backup controller
  ansible.builtin.import_tasks: require.yml
  vars:
    policy_needed: []
