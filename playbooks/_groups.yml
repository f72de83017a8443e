---
# A play on an empty group would pass without a word. Also, Ansible has no hostvars until one play has run.
- name: Check the inventory
  hosts: "{{ 'all' if ansible_limit is defined else 'localhost' }}"
  gather_facts: false
  become: false
  tags: [always]
  tasks:
    - name: Require a controller  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: >-
          The group {{ slurm_policy_controller_group | default('slurm_controller') }} has no host.
          Check that the inventory has loaded, or name another group in slurm_policy_controller_group.
      when: not groups[slurm_policy_controller_group | default('slurm_controller')] | default([])
      run_once: true
