---
slurm_policy_qos:
  shared: {max_wall: "1-00:00:00"}
slurm_policy_accounts:
  lab: {fairshare: 10}
  physics: {qos: [shared], default_qos: shared, users: [alice, bob]}
slurm_policy_partitions:
  gpu1: {deny_qos: [shared]}
slurm_policy_ledger:
  - {id: c1, account: lab, charge: {raw_usage: 500}, reason: a test}
slurm_policy_node_limits:
  - {partitions: [gpu, gpu_int], max_tres_per_user: {gres/gpu: 3}}
slurm_policy_protected_gpus: {qos: shared, default: 2}
