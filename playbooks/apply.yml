---
- name: Check the inventory
  ansible.builtin.import_playbook: _groups.yml

- name: Apply the Slurm policy
  hosts:
    - "{{ hostvars['localhost'].slurm_policy_controller_group | default('slurm_controller') }}"
    - "{{ hostvars['localhost'].slurm_policy_nodes_group | default('slurm_nodes') }}"
  gather_facts: false
  become: true
  roles:
    - hpc_policy.slurm.policy
    - hpc_policy.slurm.ledger
