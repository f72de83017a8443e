---
- name: Apply the policy and the ledger
  ansible.builtin.import_playbook: hpc_policy.slurm.apply

- name: Apply each feature by itself
  hosts: slurm_controller:slurm_nodes
  gather_facts: false
  become: true
  roles:
    - role: hpc_policy.slurm.scratch_quota
    # A preview has not made the QOS, and this role makes none.
    - role: hpc_policy.slurm.protected_gpus
      when: not ansible_check_mode
