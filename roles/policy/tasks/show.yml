---
- name: Keep the result
  ansible.builtin.set_fact:
    policy_result: "{{ policy_resumed if policy_run.hosts.visits else policy_run }}"
  when: policy_is_first | bool and policy_run.plan_id is defined

- name: Show the plan
  ansible.builtin.debug:
    msg: "{{ policy_result.printed_plan }}"
  when: policy_is_first | bool and policy_run.plan_id is defined
