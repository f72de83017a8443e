#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: account
short_description: Manage one Slurm account
version_added: 0.1.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Creates, changes, moves or removes one account, and reads back that Slurm holds it.
  - Removing an account removes its users' associations. It is refused while other accounts are below it.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.common.one_object
  - hpc_policy.slurm.options.account
"""

EXAMPLES = r"""
- name: Put physics under science
  hpc_policy.slurm.account:
    name: physics
    parent: science
    fairshare: 100
    qos_add: [long]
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
    object_main("account")


if __name__ == "__main__":
    main()
