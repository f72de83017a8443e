#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: policy_info
short_description: Read a Slurm cluster's policy
version_added: 0.1.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Returns the live policy in the form in which an inventory declares it. Only an object's own values are given.
  - Leaves out what O(ignore) names, and what other owners than O(owner) hold.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.options.info
"""

EXAMPLES = r"""
- name: Read the policy
  hpc_policy.slurm.policy_info:
  register: live

- name: Write it into the inventory, without the portal's accounts
  hpc_policy.slurm.policy_info:
    export_dir: inventory/group_vars/slurm_controller
    ignore: {accounts: [portal]}
"""

RETURN = r"""
cluster:
  description: The name of the cluster.
  returned: success
  type: str
slurm_version:
  description: The release of Slurm, such as V(24.11).
  returned: success
  type: str
qos:
  description: The QOS by name.
  returned: success
  type: dict
accounts:
  description: The accounts by name, with their users.
  returned: success
  type: dict
users:
  description: The users who have a setting of their own.
  returned: success
  type: dict
partitions:
  description: The partitions that have QOS rules or settings in slurm.conf.
  returned: success
  type: dict
licenses:
  description: The licenses of this cluster by name.
  returned: success
  type: dict
reservations:
  description: The reservations by name.
  returned: success
  type: dict
unexpressed:
  description: What the cluster has and an inventory cannot say.
  returned: success
  type: list
  elements: str
newer_values:
  description: The flags, preempt modes and admin levels in the export that this collection does not know.
  returned: success
  type: list
  elements: str
owners:
  description: The owners that the record knows.
  returned: success
  type: list
  elements: str
files:
  description: The files that were written.
  returned: with O(export_dir)
  type: list
  elements: str
"""

from ..module_utils._run.module import info_main


def main() -> None:
    info_main()


if __name__ == "__main__":
    main()
