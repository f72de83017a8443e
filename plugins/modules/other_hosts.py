#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: other_hosts
short_description: Take one of a run's steps for the hosts other than the first controller
version_added: 0.2.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Used by the role hpc_policy.slurm.policy, and not meant for tasks of your own.
  - It is an action on the control node, and calls only the module that the host needs, if any.
extends_documentation_fragment:
  - hpc_policy.slurm.common
options:
  step:
    description:
      - V(look), V(prepare) and V(finish) are taken on each host.
      - The others are taken once. Those that start with C(require) only check, and fail with a message.
    type: str
    required: true
    choices: [require_first, require_backups, look, compare, prepare, finish, end, require_no_drift]
  controllers:
    description: The hosts in the group of controllers.
    type: list
    elements: str
    required: true
  group:
    description: The name of that group, for O(step=require_first).
    type: str
  bin_dir:
    description: The folder with scontrol, if it is not on the PATH.
    type: str
"""

EXAMPLES = r"""
- name: Look at each host
  hpc_policy.slurm.other_hosts:
    step: look
    controllers: "{{ groups.slurm_controller }}"
  register: policy_look
"""

RETURN = r"""
hosts:
  description: The hosts that have work.
  returned: with O(step=compare)
  type: list
  elements: str
files:
  description: The files that change on this host.
  returned: with O(step=prepare), on a host that has work
  type: list
  elements: str
"""
