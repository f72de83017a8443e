#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: backup_controller
short_description: Stop, start or restart the slurmctld of a backup controller
version_added: 0.1.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Used by the roles hpc_policy.slurm.ledger and hpc_policy.slurm.policy, and not meant for tasks of your own.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.options.backup
options:
  state:
    description: The state that slurmctld is to be in. V(restarted) leaves one alone that does not run.
    type: str
    required: true
    choices: [started, stopped, restarted]
"""

EXAMPLES = r"""
- name: Keep this backup from taking over
  hpc_policy.slurm.backup_controller:
    state: stopped
"""

RETURN = r"""
changed:
  description: Whether slurmctld was stopped or started.
  returned: always
  type: bool
"""

from ..module_utils._run.backup_controller import backup_controller_main


def main() -> None:
    backup_controller_main()


if __name__ == "__main__":
    main()
