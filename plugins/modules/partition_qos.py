#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: partition_qos
short_description: Manage the QOS rules of one Slurm partition
version_added: 0.1.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Sets AllowQos, DenyQos and QOS on a partition's line in slurm.conf, and keeps every other byte.
  - Reconfigures slurmctld, and checks that it shows the new values.
  - Only this host's slurm.conf is edited. The role hpc_policy.slurm.policy also keeps other hosts' copies equal.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.common.one_object
  - hpc_policy.slurm.options.partition_qos
"""

EXAMPLES = r"""
- name: Close partition gpu to two QOS
  hpc_policy.slurm.partition_qos:
    name: gpu
    deny_qos: [gpu1_max3, gpu2_max3]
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
    object_main("partition_qos")


if __name__ == "__main__":
    main()
