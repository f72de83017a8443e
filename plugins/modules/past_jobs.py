#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: past_jobs
short_description: Read past jobs for a replay (internal)
version_added: 0.2.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - M(hpc_policy.slurm.policy) and M(hpc_policy.slurm.capture) call this module. Do not use it in your own tasks.
  - It reads sacct in slices for some seconds, and says where the next call is to go on. It changes nothing.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.options.access
"""

EXAMPLES = r"""
- name: Have a preview call this module
  hpc_policy.slurm.policy:
    from_variables: true
  check_mode: true
  vars:
    slurm_policy_replay_since: "2026-11-01"
"""

RETURN = r"""
slices:
  description: The jobs, packed. The form may change in any release.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._run.module import past_jobs_main


def main() -> None:
    past_jobs_main()


if __name__ == "__main__":
    main()
