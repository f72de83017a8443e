---
- name: Check the hosts
  ansible.builtin.import_tasks: hosts.yml

- name: Compare the cluster with the inventory
  hpc_policy.slurm.policy:
    from_variables: true
    mode: drift
    internal:
      with_usage: true
  register: policy_run
  when: policy_is_first | bool

- name: Compare the other copies of slurm.conf
  ansible.builtin.import_tasks: copies.yml
  check_mode: true

- name: Fail on a copy that differs  # noqa: no-handler
  ansible.builtin.fail:
    msg: "The partitions' QOS rules in {{ policy_copy.files | join(', ') }} differ from the controller's."
  when: policy_copy is changed
