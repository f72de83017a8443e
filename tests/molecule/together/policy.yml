---
slurm_policy_when_busy: retire
slurm_policy_qos:
  shared: {max_wall: "1-00:00:00"}
slurm_policy_accounts:
  lab: {fairshare: 10}
  physics: {qos: [shared], default_qos: shared, users: [alice, bob]}
  granted: {users: [carol]}
slurm_policy_allocations:
  grant: {account: granted, hours: {cpu: 1000}, until: 2090-01-01}
slurm_policy_reservations:
  maint: {start: 2090-03-02T08:00:00, duration: "10:00:00", nodes: ALL, users: [root], flags: [maint, ignore_jobs]}
slurm_policy_ledger:
  - {id: c1, account: lab, charge: {raw_usage: 500}, reason: a test}
slurm_policy_node_limits:
  - {partitions: [gpu, gpu_int], max_tres_per_user: {gres/gpu: 3}}
slurm_policy_protected_gpus: {qos: shared, default: 2}
