#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_files
short_description: Survey a host, or install or remove the files of features on it
version_added: 0.1.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Used by the role hpc_policy.slurm.policy, and not meant for tasks of your own.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.options.host
options:
  stage:
    description: What to do. V(install) also reports what V(remove) will take away after the reconfigure.
    type: str
    required: true
    choices: [survey, install, remove]
  source:
    description: What M(hpc_policy.slurm.policy) returned for the other hosts.
    type: str
    required: true
  host:
    description: This host's name in the inventory.
    type: str
    required: true
  backup:
    description: Whether this host is a backup controller.
    type: bool
    default: false
  conf:
    description: With this, V(install) goes on to do what M(hpc_policy.slurm.conf_copy) does, and returns that too.
    type: str
  deadline:
    description: After this time on the host's clock, in seconds since 1970, nothing is done and C(late) is returned.
    type: float
"""

EXAMPLES = r"""
- name: Install this host's files
  hpc_policy.slurm.host_files:
    stage: install
    source: "{{ hostvars['ctl'].policy_run.hosts.files }}"
    host: "{{ inventory_hostname }}"
"""

RETURN = r"""
survey:
  description:
    - The host's answers to the first controller's questions, packed for the policy module.
  returned: with O(stage=survey)
  type: str
files:
  description: The files that change.
  returned: with O(stage=install)
  type: list
  elements: str
removes:
  description: Whether anything is left for O(stage=remove).
  returned: with O(stage=install)
  type: bool
restarts:
  description: Whether this backup's slurmctld is to be restarted after the reconfigure, to load its hooks.
  returned: with O(stage=install)
  type: bool
"""

from ..module_utils._run.host_module import host_files_main


def main() -> None:
    host_files_main()


if __name__ == "__main__":
    main()
