---
policy_controller_group: "{{ slurm_policy_controller_group | default('slurm_controller') }}"
policy_controllers: "{{ groups[policy_controller_group] | default([]) }}"
policy_is_first: "{{ [inventory_hostname] == policy_controllers[:1] }}"
policy_is_backup: "{{ inventory_hostname in policy_controllers[1:] }}"
# The hosts that this play began with, and that have since failed or become unreachable.
policy_lost_hosts: "{{ ansible_play_hosts_all | difference(ansible_play_hosts) }}"
policy_lost_controllers: "{{ policy_controllers | intersect(policy_lost_hosts) }}"
policy_offered: "{{ policy_only | default(['policy', 'scratch_quota', 'protected_gpus']) }}"
# The tags choose the parts. Without one of theirs, the role was reached through all, or through a tag of the site's.
policy_parts: >-
  {{ (policy_offered if 'all' in ansible_run_tags else policy_offered | intersect(ansible_run_tags) or policy_offered)
     | difference(ansible_skip_tags) | sort }}
policy_ledger_follows: >-
  {{ 'hpc_policy.slurm.ledger' in ansible_role_names and 'ledger' not in ansible_skip_tags
     and ansible_run_tags | intersect(['all', 'tagged', 'ledger']) | length > 0 }}
policy_is_selected: >-
  {{ policy_parts | length > 0 and (policy_site_tagged is defined
     or ansible_run_tags | intersect(policy_offered + ['all', 'tagged']) | length > 0) }}
