---
galaxy_info:
  author: The hpc_policy.slurm authors
  description: Give each job a scratch directory under an XFS project quota
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
