---
- name: Check the inventory
  ansible.builtin.import_playbook: _groups.yml

- name: Capture a view of the cluster
  hosts:
    - "{{ hostvars['localhost'].slurm_policy_controller_group | default('slurm_controller') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Capture a view of the cluster
      ansible.builtin.import_role:
        name: hpc_policy.slurm.policy
        tasks_from: capture
