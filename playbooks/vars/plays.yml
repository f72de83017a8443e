---
# Which hosts enter each of the three plays of `apply` and `drift`. A task takes time on every host of its play, even
# where it is skipped. So the first controller plans alone, and then names the others that the run needs.
policy_group: "{{ hostvars['localhost'].slurm_policy_controller_group | default('slurm_controller') }}"
policy_nodes_pattern: "{{ hostvars['localhost'].slurm_policy_nodes_group | default('slurm_nodes') }}"
policy_all_hosts: "{{ query('ansible.builtin.inventory_hostnames', policy_group, policy_nodes_pattern) }}"
policy_first: "{{ groups[policy_group] | default([]) | first | default('localhost') }}"
policy_visits: "{{ hostvars[policy_first].policy_run.hosts.visits | default([]) }}"

# A play on an empty group would pass without a word. On localhost, the role says what is wrong.
policy_first_play: "{{ policy_group if groups[policy_group] | default([]) else 'localhost' }}"
# The first controller leads the list, so it takes the tasks that run once. If --limit has left it out, the nodes say so.
policy_second_play: >-
  {{ [policy_first] + policy_visits if policy_visits
     else [policy_nodes_pattern] if ansible_limit is defined and hostvars[policy_first].policy_run is undefined
     else ['!all'] }}
policy_third_play: "{{ [policy_group] + (hostvars[policy_first].policy_work.hosts | default([]) if policy_visits else []) }}"
policy_goes_on: >-
  {{ policy_first in ansible_play_hosts and (inventory_hostname not in groups[policy_group] or policy_visits | length > 0) }}
