#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: conf_copy
short_description: Make a host's slurm.conf follow the controller's
version_added: 0.1.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Used by the role hpc_policy.slurm.policy, and not meant for tasks of your own.
  - Does nothing on a host that has no slurm.conf, or shares the controller's.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.options.host
options:
  source:
    description: What M(hpc_policy.slurm.policy) returned for the other hosts.
    type: dict
    required: true
  deadline:
    description: After this time on the host's clock, in seconds since 1970, nothing is done and C(late) is returned.
    type: float
"""

EXAMPLES = r"""
- name: Follow the controller
  hpc_policy.slurm.conf_copy:
    source:
      model: "{{ hostvars['ctl'].policy_run.hosts.conf }}"
"""

RETURN = r"""
files:
  description: The files that are edited.
  returned: when the host has its own copy
  type: list
  elements: str
old_conf:
  description: What M(hpc_policy.slurm.conf_restore) needs to undo the edit. Empty if there was none.
  returned: when the host has its own copy
  type: str
"""

from ..module_utils._run.conf_copy import conf_copy_main


def main() -> None:
    conf_copy_main()


if __name__ == "__main__":
    main()
