---
- name: Reach the backup controllers
  ansible.builtin.ping:
  when: inventory_hostname in policy_controllers[1:]

- name: Stop without a backup controller
  ansible.builtin.import_tasks: backups.yml

# With other hosts in the play, this pauses between the edit of slurm.conf and the reconfigure.
- name: Converge QOS, accounts, associations and partitions
  hpc_policy.slurm.policy:
    from_variables: true
    internal:
      pause: "{{ ansible_play_hosts | length > 1 }}"
  register: policy_run
  when: policy_is_first | bool

- name: Follow on the other hosts
  ansible.builtin.import_tasks: copies.yml

- name: Stop without a backup controller
  ansible.builtin.import_tasks: backups.yml

- name: Reconfigure, and carry out the removals
  hpc_policy.slurm.policy:
    from_variables: true
    internal:
      resumes: policy_run
  register: policy_resumed
  when: policy_is_first | bool and policy_run.paused is defined

- name: Keep the result
  ansible.builtin.set_fact:
    policy_result: "{{ policy_resumed if policy_run.paused is defined else policy_run }}"
  when: policy_is_first | bool

- name: Show the summary
  ansible.builtin.debug:
    msg:
      plan_id: "{{ policy_result.plan_id }}"
      summary: "{{ policy_result.summary }}"
      probes: "{{ policy_result.probes | map(attribute='probe') | zip(policy_result.probes | map(attribute='outcome')) | map('join', ': ') | list }}"
  when: policy_is_first | bool
