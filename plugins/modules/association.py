#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: association
short_description: Manage one association of a Slurm user
version_added: 0.1.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Creates, changes or removes a user's association with an account, on one partition or on none.
  - A user is created with their first association, and removed with their last.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.common.one_object
  - hpc_policy.slurm.options.association
"""

EXAMPLES = r"""
- name: Give alice her own QOS on partition gpu1
  hpc_policy.slurm.association:
    user: alice
    account: physics
    partition: gpu1
    qos: [gpu1_max3]
    default_qos: gpu1_max3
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
    object_main("association")


if __name__ == "__main__":
    main()
