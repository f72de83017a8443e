---
- name: Tell every host whether the run visits others  # noqa: run-once[task]
  ansible.builtin.set_fact:
    policy_goes_on: "{{ policy_has_visits }}"
  run_once: true
