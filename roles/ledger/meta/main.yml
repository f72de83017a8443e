---
galaxy_info:
  author: The hpc_policy.slurm authors
  description: Refund or charge Slurm usage after the fact, exactly once
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
