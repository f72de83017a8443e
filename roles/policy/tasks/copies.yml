---
- name: Pass on the partitions' lines  # noqa: run-once[task]
  ansible.builtin.set_fact:
    policy_conf: "{{ policy_first_run.conf | default({}) if policy_first_run is succeeded else {} }}"
  vars:
    policy_first_run: "{{ hostvars[policy_controllers[0]].policy_run | default({'failed': true}) }}"
  run_once: true

- name: Keep the other copies of slurm.conf equal
  hpc_policy.slurm.conf_copy:
    source: "{{ policy_conf }}"
    bin_dir: "{{ slurm_policy_bin_dir | default(omit, true) }}"
  register: policy_copy
  when: not policy_is_first | bool and policy_conf | length > 0
