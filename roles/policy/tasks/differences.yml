---
- name: Preview the work on each host
  ansible.builtin.import_tasks: prepare.yml
  check_mode: true

- name: Name the hosts that were not reached
  hpc_policy.slurm.other_hosts:
    step: end
    controllers: "{{ policy_controllers }}"
  when: policy_is_first | bool

- name: Fail on a host whose files differ  # noqa: no-handler
  ansible.builtin.fail:
    msg: >-
      {{ policy_prepared.files | join(', ') }} on this host differ from the controller's, or from the inventory.
      To mend that, apply with -e slurm_policy_visit_all=true.
  when: policy_prepared is changed
