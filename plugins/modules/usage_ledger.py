#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: usage_ledger
short_description: Refund or charge Slurm usage after the fact, exactly once
version_added: 0.1.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Applies a ledger of refunds and charges to the usage that Slurm has counted, so that fairshare moves.
  - Slurm has no command for that. The module stops slurmctld, rewrites two of its state files, and starts it again.
  - A journal on the controller holds what was applied. An entry that is no longer given is reversed, so every task with
    the same O(owner) must give the whole ledger.
  - Entries with C(method=limit) are applied by M(hpc_policy.slurm.policy). Backup controllers must be stopped first,
    which the role hpc_policy.slurm.ledger does.
  - O(cluster) is required. Run it on the Slurm controller, as root.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.options.ledger
"""

EXAMPLES = r"""
- name: Refund a job, and charge another an hour more
  hpc_policy.slurm.usage_ledger:
    cluster: phoebe
    allow_restart: true
    ledger:
      - {id: INC-4711, job: 1234, user: alice, refund: all, reason: GPU failed}
      - {id: reboot-88, job: "1301_7", charge: "1:00:00", reason: node needed a reboot}
"""

RETURN = r"""
ledger:
  description: What the entries come to.
  returned: when a plan was made
  type: dict
  contains:
    entries:
      description: Each entry with its C(id), C(status), C(user), C(account) and the C(arithmetic) of its price.
      type: list
      elements: dict
    usage:
      description: Each association that changes, with its raw usage C(before) and C(after).
      type: list
      elements: dict
    restarts:
      description: Whether the entries need a pause of slurmctld.
      type: bool
    pause_seconds:
      description: How long the pause took.
      type: float
    backup:
      description: The folder on the controller with the usage files as they were.
      type: str
plan_id:
  description: Identifies the entries that are applied and reversed.
  returned: when a plan was made
  type: str
printed_plan:
  description:
    - The plan in a few lines for people. The first has the cluster, the summary and the plan id.
    - Long lists are cut, unless Ansible runs with C(-v). The wording may change in any release.
  returned: when a plan was made
  type: list
  elements: str
printed_error:
  description:
    - Why the task failed, in lines that fit a terminal.
    - It takes the place of the long C(msg) and of the lists that repeat it, which Ansible would all print.
  returned: when a task fails that has none of C(register), C(failed_when) and C(until)
  type: list
  elements: str
added:
  description: The ids of the entries that were added to O(propose_file).
  returned: with O(mode=propose)
  type: list
  elements: str
"""

from ..module_utils._run.module import ledger_main


def main() -> None:
    ledger_main()


if __name__ == "__main__":
    main()
