---
# A play on an empty group would pass without a word.
- name: Check the inventory
  hosts: localhost
  gather_facts: false
  become: false
  tags: [always]
  tasks:
    - name: Require a controller
      ansible.builtin.fail:
        msg: >-
          The group {{ slurm_policy_controller_group | default('slurm_controller') }} has no host.
          Check that the inventory has loaded, or name another group in slurm_policy_controller_group.
      when: not groups[slurm_policy_controller_group | default('slurm_controller')] | default([])
