#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: partition
short_description: Manage the policy of one Slurm partition
version_added: 0.2.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Sets keys on a partition's line in slurm.conf, and keeps every other byte. Its nodes and its state stay yours.
  - Reconfigures slurmctld, and checks that it shows the new values.
  - Only this host's slurm.conf is edited. The role hpc_policy.slurm.policy also keeps other hosts' copies equal.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.common.one_object
  - hpc_policy.slurm.options.partition
"""

EXAMPLES = r"""
- name: Keep partition gpu2 for the lab that has bought it
  hpc_policy.slurm.partition:
    name: gpu2
    allow_accounts: [lee]
    max_time: "2-00:00:00"
    tres_billing_weights: {cpu: 1, gres/gpu: 8}
"""

RETURN = r"""
changes:
  description: Each object that changes, with its fields before and after.
  returned: when a plan was made
  type: list
  elements: dict
commands:
  description: The commands that were run, or that check mode would run.
  returned: when a plan was made
  type: list
  elements: str
"""

from ..module_utils._run.module import object_main


def main() -> None:
    object_main("partition")


if __name__ == "__main__":
    main()
