---
- name: Check the inventory
  ansible.builtin.import_playbook: _groups.yml

- name: Propose refunds
  hosts:
    - "{{ hostvars['localhost'].slurm_policy_controller_group | default('slurm_controller') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Propose refunds
      ansible.builtin.import_role:
        name: hpc_policy.slurm.ledger
        tasks_from: propose
