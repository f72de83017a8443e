---
- name: Apply the ledger on the controllers
  ansible.builtin.include_tasks:
    file: usage.yml
    apply:
      tags: [ledger]
  # If the first controller has failed in the policy role, the backups have nothing to do.
  when:
    - inventory_hostname in ledger_controllers and ledger_controllers[0] in ansible_play_hosts
    - ledger_has_work | bool
  tags: [ledger]
