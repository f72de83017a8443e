---
# Real SSH as a user with sudo, systemd, and nodes with their own /etc/slurm. This kernel has no XFS quotas.
ansible:
  env:
    SANDBOX_OPTIONS: --slurm 24.11 --ssh --systemd --separate-conf
