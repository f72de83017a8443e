---
- name: Look at slurm.conf and the hooks on each host
  hpc_policy.slurm.other_hosts:
    step: look
    controllers: "{{ policy_controllers }}"
    bin_dir: "{{ slurm_policy_bin_dir | default(omit, true) }}"
  register: policy_look
