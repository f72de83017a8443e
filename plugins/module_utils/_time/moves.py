"""Moving pending jobs to an allocation. With the QOS that they were submitted with, they would never start."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from .._features.steps import AFTER_RECONFIGURE, FeatureStep, MoveToAllocations
from .._model.cluster import Job
from .._model.command import Command
from .._model.notation import job_lists, task_numbers
from .._model.objects import ACCOUNT, QOS, Key
from .._model.releases import NEW_QOS_REPLACES_TIME_LIMIT
from .._model.tree import access_of
from .._model.view import JOBS, View
from .._plan.plan import Aim

_NOT_HEARD_YET = ("invalid qos",)


def moves_of(aim: Aim, jobs: Sequence[Job]) -> dict[str, str]:
    """For each job that moves, its new QOS. One whose QOS is retired stays with that."""
    budgets, target = aim.ownership.declared.budgets, aim.target
    associations = {number: key for key, number in aim.ownership.live.ids.items() if key in target.objects}
    moves = {}
    for job in jobs:
        if not job.pending or Key(ACCOUNT, job.account) not in budgets or job.association not in associations:
            continue
        allowed, default = access_of(target.objects, associations[job.association])
        if allowed.isdisjoint(job.qos) and not any(Key(QOS, name) in target.removed for name in job.qos):
            moves[job.id] = default
    return moves


def steps_for(moves: Mapping[str, str], view: View) -> list[FeatureStep]:
    if not moves:
        return []
    loses_time_limit = any(span.holds_on(view.facts.controller_version) for span in NEW_QOS_REPLACES_TIME_LIMIT)
    ids_by_update: dict[tuple[str, ...], list[str]] = {}
    for job in view.ask(JOBS):
        if job.id in moves:
            kept = [f"TimeLimit={job.minutes}"] if loses_time_limit and job.minutes else []
            ids_by_update.setdefault((f"QOS={moves[job.id]}", *kept), []).extend(_tasks_of(job.id))
    commands = [
        Command(["scontrol", "update", f"JobId={word}", *update], early=_NOT_HEARD_YET)
        for update, ids in sorted(ids_by_update.items())
        for word in job_lists(ids)
    ]
    return [MoveToAllocations(AFTER_RECONFIGURE, commands)]


def _tasks_of(job: str) -> Iterator[str]:
    array, numbers = job.partition("_")[0], task_numbers(job)
    yield from [f"{array}_{number}" for number in numbers] or [job]
