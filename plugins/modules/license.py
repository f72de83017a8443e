#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: license
short_description: Manage one Slurm license
version_added: 0.2.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Creates, changes or removes a license in slurm.conf, or with a server in its name a resource in slurmdbd.
  - Other clusters' shares of a resource stay as they are.
  - Only this host's slurm.conf is edited. The role hpc_policy.slurm.policy also keeps other hosts' copies equal.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.common.one_object
  - hpc_policy.slurm.options.license
"""

EXAMPLES = r"""
- name: Count 20 seats of MATLAB
  hpc_policy.slurm.license:
    name: matlab
    count: 20

- name: Take 20 of the 50 that a license server has
  hpc_policy.slurm.license:
    name: vcs@flex
    count: 50
    allowed: 20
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
    object_main("license")


if __name__ == "__main__":
    main()
