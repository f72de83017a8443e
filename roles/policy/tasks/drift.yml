---
# The whole comparison in one play. The playbook `drift` takes the same steps in three.
- name: Look for drift
  vars:
    policy_is_drift: true
  block:
    - name: Compare the cluster with the inventory
      ansible.builtin.import_tasks: plan.yml

    - name: Tell every host whether the run visits others
      ansible.builtin.import_tasks: share.yml

    - name: Compare the other hosts
      ansible.builtin.include_tasks: drift_of_others.yml
      when: policy_visits_others | bool
