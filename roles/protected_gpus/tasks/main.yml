---
- name: Converge this part alone
  ansible.builtin.import_role:
    name: hpc_policy.slurm.policy
  vars:
    policy_only: [protected_gpus]  # noqa: var-naming[no-role-prefix]
