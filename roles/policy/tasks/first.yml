---
- name: Require the first controller  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: >-
      {{ 'The first host of the group ' ~ policy_controller_group ~ ' talks to Slurm, and this play does not have it. '
         ~ 'Unless it has failed above, check the inventory and --limit.' if policy_controllers
         else 'The group ' ~ policy_controller_group ~ ' has no host. Check that the inventory has loaded, or name '
         ~ 'another group in slurm_policy_controller_group.' }}
  when: not policy_has_first | bool
  run_once: true
