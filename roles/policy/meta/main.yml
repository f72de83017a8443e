---
galaxy_info:
  author: The hpc_policy.slurm authors
  description: Converge a Slurm cluster's QOS, accounts, associations and partition rules
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
