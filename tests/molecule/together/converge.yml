---
- name: Apply the policy and the ledger
  ansible.builtin.import_playbook: hpc_policy.slurm.apply
