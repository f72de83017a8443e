slurm_policy_accounts:
  physics:
    fairshare: 100
    users: [alice, bob]
