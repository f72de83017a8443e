"""The order of the changes. Each step is tried on a copy of the state, so that Slurm has no reason to refuse it.

QOS, accounts, associations and users need detours around Slurm's own rules, which order_qos.py, order_tree.py and
order_removals.py take. order_others.py has the steps for the objects of any other kind.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from .._model.cluster import Facts, Live
from .._model.objects import Key, State, overlaid
from .._model.steps import Stage
from .order_others import converge_others, remove_others, take_round
from .order_qos import converge_qos, disarm_leaving_qos, remove_qos
from .order_removals import remove_accounts, remove_associations, restore_rows_of_accounts
from .order_tree import converge_accounts, converge_associations, converge_coordinators, converge_users
from .target import Target
from .walk import Walk


@dataclass(frozen=True)
class Ordered:
    """slurm.conf changes between `additions` and `late`, which has what needs a hook or an object in that file."""

    additions: Stage
    late: Stage
    removals: Stage
    qos_removals: Stage
    passed: Mapping[Key, Mapping[str, tuple[str, ...]]]  # each value that a field has on the way

    @property
    def stages(self) -> tuple[Stage, ...]:
        return self.additions, self.late, self.removals, self.qos_removals


def ordered(live: Live, target: Target, facts: Facts, now: int, late: Collection[tuple[Key, str]] = ()) -> Ordered:
    """`late` has the fields of QOS that keep their live value until the second stage."""
    walk, goal = Walk(live), target.objects

    disarm_leaving_qos(walk, target)
    converge_qos(walk, _holding_back(late, goal, live.objects), facts)
    converge_accounts(walk, goal, facts)
    converge_associations(walk, goal)
    converge_users(walk, target)
    converge_coordinators(walk, goal)
    waiting = converge_others(walk, target, now)
    additions = walk.end_stage()

    converge_qos(walk, goal, facts)
    for one in waiting:
        take_round(walk, goal, one)
    late_stage = walk.end_stage()

    remove_others(walk, target)
    restore_rows_of_accounts(walk, target)
    remove_associations(walk, target, facts)
    remove_accounts(walk, target)
    removals = walk.end_stage()

    remove_qos(walk, target)
    return Ordered(additions, late_stage, removals, walk.end_stage(), walk.passed)


def _holding_back(late: Collection[tuple[Key, str]], goal: State, live: State) -> State:
    state = dict(goal)
    for key, name in late:
        state[key] = overlaid(state[key], {name: live.get(key, {}).get(name, "")})
    return state
