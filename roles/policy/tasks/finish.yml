---
- name: Stop without a backup controller
  ansible.builtin.import_tasks: require.yml
  vars:
    policy_needed: []

- name: Edit slurm.conf, reconfigure, and carry out the removals
  hpc_policy.slurm.policy:
    from_variables: true
    internal:
      resumes: policy_run
      parts: "{{ policy_parts }}"
  register: policy_resumed
  when: policy_run.paused is defined

- name: Keep the result
  ansible.builtin.set_fact:
    policy_result: "{{ policy_resumed if policy_run.paused is defined else policy_run }}"

- name: Show the summary
  ansible.builtin.debug:
    msg:
      plan_id: "{{ policy_result.plan_id }}"
      summary: "{{ policy_result.summary }}"
      probes: "{{ policy_probes | map(attribute='probe') | zip(policy_outcomes) | map('join', ': ') | list }}"
  vars:
    policy_probes: "{{ policy_result.probes }}"
    policy_outcomes: "{{ policy_probes | map(attribute='outcome') | list }}"
