---
requires_ansible: ">=2.16.0"
action_groups:
  slurm: [account, association, partition_qos, policy, policy_info, qos, scratch_quota, usage_ledger]
