---
- name: Require the first controller  # noqa: run-once[task]
  hpc_policy.slurm.other_hosts:
    step: require_first
    controllers: "{{ policy_controllers }}"
    group: "{{ policy_controller_group }}"
  when: not policy_has_first | bool
  run_once: true
