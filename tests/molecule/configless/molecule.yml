---
# Every feature at once, on nodes that have no slurm.conf.
ansible:
  env:
    SANDBOX_OPTIONS: --slurm 24.11 --xfs --configless
