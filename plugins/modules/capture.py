#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: capture
short_description: Save a view of a cluster, to plan and explain without the cluster
version_added: 0.2.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Writes the file C(slurm_policy_view) on the control node, in check mode too. It changes nothing on the cluster.
  - It takes all its input from the variables with the prefix C(slurm_policy_), and passes the options on by itself.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.options.access
"""

EXAMPLES = r"""
- name: Capture the view
  hpc_policy.slurm.capture:
  vars:
    slurm_policy_view: view.json
"""

RETURN = r"""
file:
  description: The file that was written.
  returned: success
  type: str
printed:
  description: Lines for people. The wording may change in any release.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._run.module import capture_main


def main() -> None:
    capture_main()


if __name__ == "__main__":
    main()
