#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: qos
short_description: Manage one Slurm QOS
version_added: 0.1.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Creates, changes or removes one QOS, and reads back that Slurm holds it.
  - Before a QOS is removed, it is taken out of every list that names it, those in slurm.conf too.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.common.one_object
  - hpc_policy.slurm.options.qos
"""

EXAMPLES = r"""
- name: Allow three GPUs for each user
  hpc_policy.slurm.qos:
    name: gpu_max3
    max_tres_per_user: {gres/gpu: 3, mem: 512G}
    max_wall: "1-00:00:00"
    flags: [DenyOnLimit]

- name: Remove a QOS
  hpc_policy.slurm.qos:
    name: legacy
    state: absent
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
    object_main("qos")


if __name__ == "__main__":
    main()
