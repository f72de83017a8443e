#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: scratch_quota
short_description: Install the hooks for per-job scratch quotas on one node
version_added: 0.1.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Checks the scratch file system, and installs the Prolog, TaskProlog and Epilog that give each job a directory under
    an XFS project quota. The hooks that this host's slurm.conf names go on running.
  - It does not edit slurm.conf. The role hpc_policy.slurm.scratch_quota does all of it for a cluster. This module is
    for nodes that the role cannot reach, such as the one from which an image is made.
  - The settings hold for every node that runs from these files and has none from the role.
  - O(path) is required with O(state=present).
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.options.scratch
"""

EXAMPLES = r"""
- name: Prepare the image of the cloud nodes
  hpc_policy.slurm.scratch_quota:
    path: /scratch
    gres: local
    default_gb: 10
"""

RETURN = r"""
files:
  description: The files that change.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._features.scratch.install.by_hand import MODULE_OPTIONS, by_hand
from ..module_utils._run.host_module import host_module_main


def main() -> None:
    host_module_main(MODULE_OPTIONS, by_hand, required_if=[("state", "present", ["path"])])


if __name__ == "__main__":
    main()
