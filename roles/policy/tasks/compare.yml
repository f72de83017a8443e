---
# With scratch quotas, the first controller has so far only put its questions to the nodes.
- name: Plan, knowing the nodes
  ansible.builtin.include_tasks:
    file: plan_with_survey.yml
    apply:
      tags: [always]
  when: policy_is_first | bool and policy_run.survey is defined

- name: Find the hosts whose files differ
  hpc_policy.slurm.other_hosts:
    step: compare
    controllers: "{{ policy_controllers }}"
  register: policy_work
  when: policy_is_first | bool
