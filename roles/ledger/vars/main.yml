---
ledger_controllers: "{{ groups[slurm_policy_controller_group | default('slurm_controller')] | default([]) }}"
ledger_is_first: "{{ [inventory_hostname] == ledger_controllers[:1] }}"
# The policy role has planned the ledger too, unless it was left out.
ledger_has_work: >-
  {{ policy_result.ledger is not defined
     or policy_result.ledger.entries | selectattr('method', 'eq', 'usage')
        | selectattr('status', 'in', ['to_apply', 'to_reverse']) | list | length > 0 }}
