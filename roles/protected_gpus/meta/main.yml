---
galaxy_info:
  author: The hpc_policy.slurm authors
  description: Protect each user's share of the GPUs, and let the rest be preempted
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
