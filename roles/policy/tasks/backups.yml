---
- name: Require every backup controller
  ansible.builtin.fail:
    msg: >-
      {{ policy_lost_controllers | join(', ') }} failed, and would take over with an old slurm.conf.
      Repair that and run again, or leave it out with --limit.
  when: policy_lost_controllers | length > 0
