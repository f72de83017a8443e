#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: reservation
short_description: Manage one Slurm reservation
version_added: 0.2.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Creates, changes or removes one reservation, and reads back that Slurm holds it.
  - One that has begun, or has repeated, is no change. One that is over is not made again.
  - Slurm repeats a reservation for ever. For O(until) to come true, run the task at least once a day.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.common.one_object
  - hpc_policy.slurm.options.reservation
"""

EXAMPLES = r"""
- name: Keep a node for a course each evening
  hpc_policy.slurm.reservation:
    name: cs101
    start: 2027-01-11T18:00:00
    duration: "02:00:00"
    repeat: daily
    until: 2027-05-01
    nodes: gpu1
    accounts: [cs101]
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
    object_main("reservation")


if __name__ == "__main__":
    main()
