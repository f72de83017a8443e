---
# Every feature at once, on a kernel with XFS quotas.
ansible:
  env:
    SANDBOX_OPTIONS: --slurm 24.11 --xfs
