---
# One plan covers all parts, so its tasks cannot carry their tags: to skip one would be to skip them all.
- name: See whether a tag of the site's selects this role
  ansible.builtin.set_fact:
    policy_site_tagged: true
  when: "'all' not in ansible_run_tags"

- name: Show the parts that the tags select  # noqa: run-once[task]
  ansible.builtin.debug:
    var: policy_parts
  when: "'all' not in ansible_run_tags"
  run_once: true
  tags: [policy, scratch_quota, protected_gpus]

- name: Check the controllers
  ansible.builtin.import_tasks: controllers.yml
  when: policy_is_selected | bool or 'ledger' in ansible_run_tags
  tags: [always]
