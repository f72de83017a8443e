#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: conf_restore
short_description: Put back a host's old files after the controller has not taken the new ones
version_added: 0.1.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Used by the role hpc_policy.slurm.policy, and not meant for tasks of your own.
extends_documentation_fragment:
  - hpc_policy.slurm.common
options:
  conf:
    description: What M(hpc_policy.slurm.conf_copy) returned as C(old_conf) on this host.
    type: str
  script:
    description: What M(hpc_policy.slurm.host_files) returned as C(old_script) on this host.
    type: str
  deadline:
    description: After this time on the host's clock, in seconds since 1970, nothing is done and C(late) is returned.
    type: float
"""

EXAMPLES = r"""
- name: Put the old slurm.conf back
  hpc_policy.slurm.conf_restore:
    conf: "{{ policy_prepared.old_conf }}"
"""

RETURN = r"""
changed:
  description: Whether any file was put back.
  returned: always
  type: bool
"""

from ..module_utils._run.conf_restore import conf_restore_main


def main() -> None:
    conf_restore_main()


if __name__ == "__main__":
    main()
