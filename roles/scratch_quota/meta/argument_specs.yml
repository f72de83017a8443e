---
argument_specs:
  main:
    short_description: Give each job a scratch directory under an XFS project quota
    description:
      - Converges C(slurm_policy_scratch), and leaves the rest of the policy as it is. See docs/scratch.md.
      - Run it as root, in one play with the controllers and every other host that has a copy of slurm.conf.
    options:
      slurm_policy_scratch:
        description: The settings, whose keys docs/reference.md lists. Without it, the feature is taken away.
        type: dict
