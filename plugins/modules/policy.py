#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: policy
short_description: Converge a Slurm cluster's QOS, accounts, associations and partition rules
version_added: 0.1.0
author: The hpc_policy.slurm authors (!UNKNOWN)
description:
  - Reads the cluster, makes one ordered plan, applies it in batches, and reads back that Slurm holds it.
  - Keeps a record on the controller of how it found each thing. What an earlier run declared and this one does not is
    put back or removed, so every task with the same O(owner) must declare the whole policy.
  - O(cluster) is required. Run it on the Slurm controller, as root.
extends_documentation_fragment:
  - hpc_policy.slurm.common
  - hpc_policy.slurm.options
"""

EXAMPLES = r"""
- name: Converge the slurm_policy_* variables
  hpc_policy.slurm.policy:
    from_variables: true

- name: Converge a policy that is given in place
  hpc_policy.slurm.policy:
    cluster: phoebe
    owner: courses
    qos:
      short: {max_wall: "02:00:00", flags: [DenyOnLimit]}
    accounts:
      course:
        qos: [short]
        users: [alice, bob]
"""

RETURN = r"""
plan_id:
  description: Identifies the changes. Give it as O(plan_id) to apply only what was reviewed.
  returned: when a plan was made
  type: str
  sample: plan-3f1c9a7e5b2d8c40
summary:
  description: The number of changes of each kind.
  returned: when a plan was made
  type: str
  sample: 4 to create, 5 to modify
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
cluster:
  description: The name of the cluster.
  returned: when a plan was made
  type: str
changes:
  description: Each object that changes, with its fields before and after. C(due) lists those that time has made due.
  returned: when a plan was made
  type: list
  elements: dict
commands:
  description: The commands that were run, or that check mode would run.
  returned: when a plan was made
  type: list
  elements: str
files:
  description: The files of slurm.conf that are edited.
  returned: when a plan was made
  type: list
  elements: str
impact:
  description: Whom the changes hurt. Each item has C(kind), C(message), C(jobs) and C(users).
  returned: when a plan was made
  type: list
  elements: dict
effects:
  description:
    - What changes for whom. Each item has C(kind), C(message), C(users), and C(accounts) with the users in each.
    - One of the kind V(limit) also has C(field), C(before) and C(after).
  returned: when a plan was made
  type: list
  elements: dict
upcoming:
  description:
    - The temporary entries and allocations that begin or end within two weeks.
    - Each item has C(kind), C(name), C(event), C(date) and C(reason), and in C(at) the moment from which it is due.
  returned: when a plan was made
  type: list
  elements: dict
allocations:
  description:
    - Each has C(name), C(account), C(from), C(until), C(status) and C(hours).
    - For each TRES, C(hours) has C(granted), C(used) and C(left).
  returned: when a plan was made
  type: list
  elements: dict
packed_forecast:
  description: The fairshare forecast, for the reports. Its form may change in any release, so read plan.json.
  returned: when a plan changes shares, parents, members or usage
  type: str
packed_replay:
  description: The same for the replay.
  returned: from a preview with O(replay_since)
  type: str
left_undone:
  description: What differs from the inventory, and was not due.
  returned: when that makes a run with O(due_only) fail
  type: list
  elements: str
view:
  description: When the view was captured (C(captured_at)), and how long ago (C(age_seconds)).
  returned: with O(mode=plan)
  type: dict
not_checked:
  description: The checks that only a run on the cluster can make.
  returned: with O(mode=plan)
  type: list
  elements: str
refusals:
  description: The guards that refuse the plan. Each item has C(guard) and C(message).
  returned: when a plan was made
  type: list
  elements: dict
notices:
  description: The warnings about the policy, each with its file and line, and its name in brackets.
  returned: when there are any
  type: list
  elements: str
errors:
  description: The errors in the policy, each with its file and line.
  returned: when there are any
  type: list
  elements: str
probes:
  description: Each probe with its C(outcome), which is V(not_run) in check mode, and Slurm's C(answer).
  returned: when a plan was made
  type: list
  elements: dict
ledger:
  description: The ledger's entries, as M(hpc_policy.slurm.usage_ledger) returns them.
  returned: with O(from_variables) or O(ledger)
  type: dict
changes_left_out:
  description: The number of changes, in place of RV(changes). The reports have them all.
  returned: when a run with more than 20 fails
  type: int
commands_left_out:
  description: The same for RV(commands).
  returned: when a run with more than 20 fails
  type: int
restored:
  description: Whether slurm.conf (C(conf)) and job_submit.lua (C(script)) are as they were before the run.
  returned: when a run fails at the edit of slurm.conf, or slurmctld does not load it
  type: dict
snapshot:
  description: The file on the controller that holds the policy as it was before this run.
  returned: when the run wrote
  type: str
drift:
  description: The lists C(hand_edits), C(unapplied), C(overdue), C(blocked) and C(lost).
  returned: with O(mode=drift)
  type: dict
"""

from ..module_utils._run.module import policy_main


def main() -> None:
    policy_main()


if __name__ == "__main__":
    main()
