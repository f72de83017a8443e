---
policy_controller_group: "{{ slurm_policy_controller_group | default('slurm_controller') }}"
policy_controllers: "{{ groups[policy_controller_group] | default([]) }}"
policy_is_first: "{{ [inventory_hostname] == policy_controllers[:1] }}"
policy_is_backup: "{{ inventory_hostname in policy_controllers[1:] }}"
policy_has_first: "{{ policy_controllers | length > 0 and policy_controllers[0] in ansible_play_hosts }}"
policy_mode: "{{ 'drift' if policy_is_drift is defined else 'apply' }}"
policy_needs_backups: "{{ policy_mode == 'apply' and policy_is_selected | bool }}"
# The collection's playbooks plan in a play without the nodes, so they name them.
policy_hosts: "{{ policy_all_hosts | default(ansible_play_hosts_all) }}"
policy_has_visits: >-
  {{ policy_has_first | bool and hostvars[policy_controllers[0]].policy_run.hosts.visits | default([]) | length > 0 }}
policy_offered: "{{ policy_only | default(['policy', 'scratch_quota', 'protected_gpus']) }}"
# The tags choose the parts. Without one of theirs, the role was reached through all, or through a tag of the site's.
policy_parts: >-
  {{ (policy_offered if 'all' in ansible_run_tags else policy_offered | intersect(ansible_run_tags) or policy_offered)
     | difference(ansible_skip_tags) | sort }}
policy_ledger_follows: >-
  {{ policy_mode == 'drift'
     or ((policy_with_ledger is defined or 'hpc_policy.slurm.ledger' in ansible_role_names)
         and 'ledger' not in ansible_skip_tags and ansible_run_tags | intersect(['all', 'tagged', 'ledger']) | length > 0) }}
policy_is_selected: >-
  {{ policy_parts | length > 0 and (policy_site_tagged is defined
     or ansible_run_tags | intersect(policy_offered + ['all', 'tagged']) | length > 0) }}
