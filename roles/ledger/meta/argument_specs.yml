---
# The usage_ledger module checks the other variables itself.
argument_specs:
  main:
    short_description: Apply the ledger of usage refunds and charges
    description:
      - Reads C(slurm_policy_ledger) and the variables that go with it. See docs/ledger.md.
      - Run it as root, in one play with every controller, and after the role hpc_policy.slurm.policy.
      - Leaves the result of M(hpc_policy.slurm.usage_ledger) in C(ledger_result) on the first controller.
    options:
      slurm_policy_controller_group:
        description: The group of controllers. Its first host talks to Slurm.
        type: str
        default: slurm_controller
