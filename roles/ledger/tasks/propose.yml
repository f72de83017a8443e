---
- name: Write refunds for review
  hpc_policy.slurm.usage_ledger:
    from_variables: true
    mode: propose
  register: ledger_proposed
  when: ledger_is_first | bool

- name: Show what was added
  ansible.builtin.debug:
    msg: "{{ ledger_proposed.added | length }} added to {{ ledger_proposed.file }}"
  when: ledger_is_first | bool
