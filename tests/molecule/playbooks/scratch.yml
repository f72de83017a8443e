---
slurm_policy_scratch: {path: /scratch}
