---
- name: Tell every host whether the run visits others  # noqa: run-once[task]
  ansible.builtin.set_fact:
    policy_visits_others: "{{ policy_has_visits }}"
  run_once: true
