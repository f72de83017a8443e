---
- name: Check the inventory
  ansible.builtin.import_playbook: _groups.yml

- name: Look for drift
  hosts:
    - "{{ hostvars['localhost'].slurm_policy_controller_group | default('slurm_controller') }}"
    - "{{ hostvars['localhost'].slurm_policy_nodes_group | default('slurm_nodes') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Look for drift
      ansible.builtin.import_role:
        name: hpc_policy.slurm.policy
        tasks_from: drift
