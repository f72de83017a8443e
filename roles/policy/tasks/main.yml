---
# The whole run in one play. The playbook `apply` takes the same steps in three, so that idle nodes enter none.
- name: Plan, and apply what needs no other host
  ansible.builtin.import_tasks: plan.yml

- name: Tell every host whether the run visits others
  ansible.builtin.import_tasks: share.yml
  tags: [always]

- name: Go on with the other hosts
  ansible.builtin.include_tasks:
    file: with_others.yml
    apply:
      tags: [always]
  when: policy_visits_others | bool
  tags: [always]

- name: Show the outcome
  ansible.builtin.import_tasks: show.yml
  tags: [always]
