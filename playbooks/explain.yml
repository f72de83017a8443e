---
- name: Check the inventory
  ansible.builtin.import_playbook: _groups.yml

- name: Explain the policy
  hosts:
    - "{{ hostvars['localhost'].slurm_policy_controller_group | default('slurm_controller') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Explain the policy
      ansible.builtin.import_role:
        name: hpc_policy.slurm.policy
        tasks_from: explain
