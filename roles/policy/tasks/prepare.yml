---
- name: Install the hooks, and edit each copy of slurm.conf
  hpc_policy.slurm.other_hosts:
    step: prepare
    controllers: "{{ policy_controllers }}"
    bin_dir: "{{ slurm_policy_bin_dir | default(omit, true) }}"
  register: policy_prepared
