#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_look
short_description: Read a host's slurm.conf and the files of features on it
version_added: 0.2.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Used by the role hpc_policy.slurm.policy, and not meant for tasks of your own.
  - It changes nothing.
extends_documentation_fragment:
  - hpc_policy.slurm.common
options:
  order:
    description: What to look at, as M(hpc_policy.slurm.policy) has packed it.
    type: str
    required: true
  host:
    description: This host's name in the inventory.
    type: str
    required: true
  bin_dir:
    description: The folder with scontrol, if it is not on the PATH.
    type: str
"""

EXAMPLES = r"""
- name: Look at this host
  hpc_policy.slurm.host_look:
    order: "{{ hostvars['ctl'].policy_run.hosts.look }}"
    host: "{{ inventory_hostname }}"
"""

RETURN = r"""
look:
  description: What the host has, packed for the control node.
  returned: success
  type: str
survey:
  description: The host's answers to the features' questions, packed for the policy module.
  returned: when there are questions
  type: str
time:
  description: The host's clock, in seconds since 1970.
  returned: success
  type: float
"""

from ..module_utils._run.host_look import host_look_main


def main() -> None:
    host_look_main()


if __name__ == "__main__":
    main()
