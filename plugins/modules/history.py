#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: history
short_description: Show who changed a cluster's policy, when, and in which commit
version_added: 0.2.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Reads the log of the runs, and slurmdbd's transactions for what was changed by hand.
  - It takes all its input from the variables with the prefix C(slurm_policy_), and passes the options on by itself.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.options.access
"""

EXAMPLES = r"""
- name: Ask who has granted a QOS
  hpc_policy.slurm.history:
  vars:
    slurm_policy_history_of: long
"""

RETURN = r"""
cluster:
  description: The name of the cluster.
  returned: success
  type: str
events:
  description: Oldest first. The C(source) of each is V(run) or V(by_hand).
  returned: success
  type: list
  elements: dict
printed:
  description: Lines for people. The wording may change in any release.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._run.module import history_main


def main() -> None:
    history_main()


if __name__ == "__main__":
    main()
