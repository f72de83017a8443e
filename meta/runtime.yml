---
requires_ansible: ">=2.16.0"
action_groups:
  slurm:
    - account
    - association
    - license
    - partition
    - partition_qos
    - policy
    - policy_info
    - qos
    - reservation
    - scratch_quota
    - usage_ledger
