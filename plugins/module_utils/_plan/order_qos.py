"""The steps for QOS."""

from __future__ import annotations

from collections.abc import Mapping

from .._kinds.qos import RUN_MINUTES_PER_ACCOUNT, RUN_MINUTES_PER_USER
from .._model.cluster import Facts
from .._model.objects import QOS, Key, State
from .._model.releases import RUN_MINUTES_LIMITS_GET_MIXED_UP
from .._model.tres import amounts, canonical
from .._model.values import items
from .target import Target
from .walk import Walk, of_kind

_NO_LIMIT = 2**40


def disarm_leaving_qos(walk: Walk, target: Target) -> None:
    """A QOS that is to go outlasts the hook which protects its jobs from each other."""
    leaving = of_kind(QOS, target.removed)
    walk.modify({key: {"preempt_mode": ""} for key in leaving if "within" in walk.state[key].get("preempt_mode", "")})


def converge_qos(walk: Walk, goal: State, facts: Facts) -> None:
    keys = of_kind(QOS, goal)
    walk.create_missing(goal, keys)
    patches = walk.patches_towards(goal, keys)
    with_new_list = [key for key, patch in patches.items() if "preempt" in patch]
    for key in with_new_list:
        del patches[key]["preempt"]
    if RUN_MINUTES_LIMITS_GET_MIXED_UP.holds_on(facts.version):
        for key in _step_run_minutes_aside(walk, patches):
            patches[key][RUN_MINUTES_PER_USER] = goal[key].get(RUN_MINUTES_PER_USER, "")
    walk.modify(patches)
    _write_preempt_lists(walk, goal, with_new_list)


def remove_qos(walk: Walk, target: Target) -> None:
    leaving = of_kind(QOS, target.removed)
    walk.modify({key: {"preempt": ""} for key in leaving if not _preempted_by(walk.state, key).isdisjoint(leaving)})
    walk.delete(leaving)


def _preempted_by(state: State, key: Key) -> set[Key]:
    return {Key(QOS, name) for name in items(state[key].get("preempt", ""))}


def _step_run_minutes_aside(walk: Walk, patches: State) -> list[Key]:
    """sacctmgr skips the limit per account if its new value is the old limit per user. So that one changes first.

    Gives the QOS whose limit per user then has to be put right.
    """
    detours = {}
    for key, patch in patches.items():
        per_user = walk.state[key].get(RUN_MINUTES_PER_USER, "")
        if patch.get(RUN_MINUTES_PER_ACCOUNT) == per_user:
            counts = amounts(per_user)
            counts["cpu"] = counts.get("cpu", _NO_LIMIT) + 1
            detours[key] = {RUN_MINUTES_PER_USER: canonical(counts)}
    walk.modify(detours)
    return list(detours)


def _write_preempt_lists(walk: Walk, goal: State, changed: list[Key]) -> None:
    """Write these lists and all that they lead to, lowest first, so that no write meets a cycle.

    The unchanged ones are written too: once a list has been emptied or had a member taken out, slurmdbd reports a
    cycle for each list that leads to it, until it is written anew.
    """
    heights = _heights(goal, changed)
    walk.modify({key: {"preempt": ""} for key in changed if heights[key] == 1})
    tallest = max(heights.values(), default=0)
    if tallest <= 1:
        return
    for level in range(1, tallest + 1):
        keys = [key for key, height in heights.items() if height == level]
        if level == 1:
            keys = [key for key in keys if key in walk.live.objects]  # a new QOS has never had a list
        walk.modify({key: {"preempt": goal[key].get("preempt", "")} for key in keys}, even_if_equal=True)


def _heights(goal: State, tops: list[Key]) -> Mapping[Key, int]:
    """For these QOS and all that they lead to: 1 if it preempts none, and else 1 more than the highest that it does."""
    heights: dict[Key, int] = {}

    def measure(key: Key) -> int:
        if key not in heights:
            heights[key] = 1 + max(map(measure, _preempted_by(goal, key)), default=0)
        return heights[key]

    for top in tops:
        measure(top)
    return heights
