---
# The policy module checks the other variables itself. Listing them here would cost half a minute on a large policy.
argument_specs:
  main:
    short_description: Converge a Slurm cluster's QOS, accounts, associations and partition rules
    description:
      - Reads the C(slurm_policy_*) variables of the first controller. See docs/reference.md for all of them.
      - Run it as root, in one play with the controllers and every other host that has a copy of slurm.conf.
      - Leaves the result of M(hpc_policy.slurm.policy) in C(policy_result) on the first controller.
    options:
      slurm_policy_controller_group:
        description: The group of controllers. Its first host talks to Slurm.
        type: str
        default: slurm_controller
