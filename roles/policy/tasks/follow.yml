---
- name: Install the hooks and their settings
  hpc_policy.slurm.host_files:
    stage: install
    source: "{{ policy_hosts.files }}"
    host: "{{ inventory_hostname }}"
    backup: "{{ policy_is_backup }}"
    bin_dir: "{{ slurm_policy_bin_dir | default(omit, true) }}"
  register: policy_files
  when: policy_hosts.files | length > 0 and (policy_hosts.to_nodes or policy_is_backup | bool)

- name: Stop without a host that needs its files
  ansible.builtin.import_tasks: require.yml
  vars:
    policy_needed: "{{ policy_hosts.needs }}"

- name: Keep the other copies of slurm.conf equal
  hpc_policy.slurm.conf_copy:
    source: "{{ policy_hosts.conf }}"
    bin_dir: "{{ slurm_policy_bin_dir | default(omit, true) }}"
  register: policy_copy
  when: not policy_is_first | bool and policy_hosts.conf | length > 0
