---
- name: Require the first controller  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: >-
      The first host of the group {{ policy_controller_group }} talks to Slurm, and this play does not have it.
      Unless it has failed above, check the inventory and --limit.
  when: policy_controllers[:1] | intersect(ansible_play_hosts) | length == 0
  run_once: true
