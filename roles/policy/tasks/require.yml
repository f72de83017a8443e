---
- name: Require every backup controller, and every node that is to get hooks  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: >-
      {{ (policy_lost_controllers | join(', ') ~ ' failed, and would take over with an old slurm.conf. Repair that and '
          ~ 'run again, or leave it out with --limit.') if policy_lost_controllers
         else (policy_needed | intersect(policy_lost_hosts) | join(', ') ~ ' failed, and would drain without the hooks '
          ~ 'that slurm.conf is to name. Repair that and run again, or name it in slurm_policy_skip_nodes and --limit.') }}
  when: policy_lost_controllers | length > 0 or policy_needed | intersect(policy_lost_hosts) | length > 0
  run_once: true
