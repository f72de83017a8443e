---
slurm_policy_cluster: phoebe
slurm_policy_allow_restart: true
