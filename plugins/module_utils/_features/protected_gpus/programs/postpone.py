"""Keeping jobs beyond the allowance from preempting.

A running job that its owner holds has priority 0 until the next cycle, and so any pending job may preempt it. No
priority is low enough to prevent that, but Slurm does not try a job before its begin time. So a job beyond the
allowance is postponed while there is no room for it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .model import GPU, Pending, Snapshot
from .paper_node import PaperNode
from .placement import Room

# A postponement runs out by itself after one or two of these, so that a dead balancer keeps no job waiting.
_PERIOD_SECONDS = 300
_RENEWAL_SECONDS = 120
# Submissions in one cycle. Each costs slurmctld a message, and one free GPU would otherwise resume the whole queue.
_MOST_POSTPONED = 500
_MOST_RESUMED = 50  # beyond the number of free GPUs


class Postponements(NamedTuple):
    postpone: Sequence[Pending]
    resume: Sequence[Pending]
    until: int  # the begin time for those that are postponed


def postponements(snapshot: Snapshot, room: Room, beyond: Sequence[Pending]) -> Postponements:
    """`beyond` has the best-ranked job first. `room` is what the served jobs leave."""
    nodes = [node for node in room.nodes.values() if not node.kept and (node.free[GPU] > 0 or node.devices)]
    with_room, without_room = _split_by_room(beyond, nodes, room)
    # These are not postponed yet, or not for much longer.
    postpone = [job for job in without_room if job.postponed_until < snapshot.now + _RENEWAL_SECONDS]
    resume = [job for job in with_room if job.postponed_until]
    free_gpus = sum(node.free[GPU] for node in nodes)
    # A held job stays postponed, so that its release does not let it preempt.
    still_beyond = {job.id for job in beyond}
    no_longer_beyond = [
        job for job in snapshot.pending if job.postponed_until and job.priority and job.id not in still_beyond
    ]
    return Postponements(
        postpone=_first_submissions(postpone, _MOST_POSTPONED),
        resume=[*no_longer_beyond, *_first_submissions(resume, free_gpus + _MOST_RESUMED)],
        until=(snapshot.now // _PERIOD_SECONDS + 2) * _PERIOD_SECONDS,
    )


def _split_by_room(
    jobs: Sequence[Pending], nodes: Sequence[PaperNode], room: Room
) -> tuple[list[Pending], list[Pending]]:
    """The jobs that might start on these nodes, and those that cannot."""
    places = {job.place for job in jobs}
    admitting = {place: [node for node in nodes if node.might_admit(place)] for place in places}
    by_shape: dict[tuple[object, ...], bool] = {}
    with_room, without_room = [], []
    for job in jobs:
        shape = room.shape_of(job)
        if shape not in by_shape:
            by_shape[shape] = _might_start(job, admitting[job.place], room)
        if by_shape[shape]:
            with_room.append(job)
        else:
            without_room.append(job)
    return with_room, without_room


def _first_submissions(jobs: Sequence[Pending], count: int) -> list[Pending]:
    """The first jobs, where all tasks of an array count as one."""
    in_order = list(dict.fromkeys(job.submission for job in jobs))
    first = set(in_order[:count])
    return [job for job in jobs if job.submission in first]


def _might_start(job: Pending, admitting: Sequence[PaperNode], room: Room) -> bool:
    """In doubt it might: that is Slurm's decision, and a job that is postponed in error would leave GPUs idle."""
    if job.spreads:
        if len(admitting) < job.nodes:
            return False
        return job.part is not None or sum(node.free[GPU] for node in admitting) >= job.gpus
    if job.is_tied_to_nodes:
        admitting = [node for node in admitting if node.name in job.place.required]
    forms = room.forms(job)
    return any(_might_fit(form, node) for node in admitting for form in forms)


def _might_fit(job: Pending, node: PaperNode) -> bool:
    lacking = set(node.lacks(node.need_of(job), node.free))
    if job.shares_cpus:
        lacking.discard("cpu")
    if job.part and node.devices and node.free[GPU] > 0:  # Slurm can be set to give parts of several GPUs
        lacking -= node.devices.keys()
    return not lacking
