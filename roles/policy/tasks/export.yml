---
- name: Check the hosts
  ansible.builtin.import_tasks: first.yml

- name: Require a folder
  ansible.builtin.fail:
    msg: Say where the files go, as in -e slurm_policy_export_dir=inventory/group_vars/slurm_controller
  when: policy_is_first | bool and not slurm_policy_export_dir | default('', true)

- name: Export the policy
  hpc_policy.slurm.policy_info:
    from_variables: true
  when: policy_is_first | bool
