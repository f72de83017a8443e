---
- name: Change usage
  ansible.builtin.include_tasks: usage.yml
  when: ledger_has_work | bool

- name: Show the ledger
  ansible.builtin.debug:
    msg:
      plan_id: "{{ (policy_result | default(ledger_result)).plan_id }}"
      entries: "{{ dict(ledger_report.entries | map(attribute='id') | zip(ledger_report.entries | map(attribute='status'))) }}"
      raw_usage: "{{ ledger_report.usage }}"
  vars:
    ledger_report: "{{ ledger_result.ledger if ledger_result.ledger is defined else policy_result.ledger }}"
  when: ledger_is_first | bool and ledger_report.entries | length > 0
