#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: run_lease
short_description: Renew or end the lease with which a run keeps others out
version_added: 0.2.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Used by the role hpc_policy.slurm.policy, and not meant for tasks of your own.
  - It runs on the first controller.
extends_documentation_fragment:
  - hpc_policy.slurm.common
options:
  state_dir:
    description: The state directory.
    type: str
    required: true
  cluster:
    description: The name of the cluster.
    type: str
    required: true
  lease:
    description: The word by which the run knows its lease.
    type: str
    required: true
  seconds:
    description: How long the lease is to hold from now. V(0) ends it.
    type: float
    default: 0
  topic:
    description: What the run has looked for on the other hosts. With this, the end of the lease notes the bare ones.
    type: str
  looked_at:
    description: The hosts that have answered.
    type: list
    elements: str
    default: []
  bare:
    description: Those of them that have no slurm.conf of their own, and no files of a feature.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: End the lease
  hpc_policy.slurm.run_lease:
    state_dir: "{{ policy_run.hosts.state_dir }}"
    cluster: "{{ policy_run.hosts.cluster }}"
    lease: "{{ policy_run.hosts.lease }}"
"""

RETURN = r"""
held:
  description: Whether the lease was still this run's.
  returned: success
  type: bool
"""

from ..module_utils._run.run_lease import run_lease_main


def main() -> None:
    run_lease_main()


if __name__ == "__main__":
    main()
