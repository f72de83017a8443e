slurm_policy_qos:
  normal: {max_tres_per_user: {gres/gpu: 2}, flags: [DenyOnLimit]}
