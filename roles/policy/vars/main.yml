---
policy_controller_group: "{{ slurm_policy_controller_group | default('slurm_controller') }}"
policy_controllers: "{{ groups[policy_controller_group] | default([]) }}"
policy_is_first: "{{ [inventory_hostname] == policy_controllers[:1] }}"
# The controllers that this play began with, and that have since failed or become unreachable.
policy_lost_controllers: "{{ policy_controllers | intersect(ansible_play_hosts_all) | difference(ansible_play_hosts) }}"
policy_ledger_follows: >-
  {{ 'hpc_policy.slurm.ledger' in ansible_role_names and 'ledger' not in ansible_skip_tags
     and ansible_run_tags | intersect(['all', 'tagged', 'ledger']) | length > 0 }}
