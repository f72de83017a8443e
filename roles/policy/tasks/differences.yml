---
- name: Preview the work on each host
  ansible.builtin.import_tasks: prepare.yml
  check_mode: true

- name: Name the hosts that were not reached
  hpc_policy.slurm.other_hosts:
    step: end
    controllers: "{{ policy_controllers }}"
  when: policy_is_first | bool

- name: Fail if a host's files differ
  hpc_policy.slurm.other_hosts:
    step: require_no_drift
    controllers: "{{ policy_controllers }}"
  when: policy_is_first | bool
