---
- name: Check the inventory
  ansible.builtin.import_playbook: _groups.yml

- name: Plan from a view
  hosts:
    - "{{ hostvars['localhost'].slurm_policy_controller_group | default('slurm_controller') }}"
  gather_facts: false
  become: false
  tasks:
    - name: Plan from a view
      ansible.builtin.import_role:
        name: hpc_policy.slurm.policy
        tasks_from: from_view
