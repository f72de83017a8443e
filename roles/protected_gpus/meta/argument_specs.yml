---
argument_specs:
  main:
    short_description: Protect each user's share of the GPUs, and let the rest be preempted
    description:
      - Converges C(slurm_policy_protected_gpus), and leaves the rest of the policy as it is. See docs/protected-gpus.md.
      - Run it as root, in one play with the controllers and every other host that has a copy of slurm.conf.
    options:
      slurm_policy_protected_gpus:
        description: The settings, whose keys docs/reference.md lists. Without it, the feature is taken away.
        type: dict
