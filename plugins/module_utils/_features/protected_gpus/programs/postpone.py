"""Keeping jobs beyond the allowance from preempting.

A running job that its owner holds has priority 0 until the next cycle, and so any pending job may preempt it. No
priority is low enough to prevent that, but Slurm does not try a job before its begin time. So a job beyond the
allowance is postponed while there is no room for it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .model import GPU, Pending, Snapshot
from .paper_node import Site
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
    until: int


def postponements(snapshot: Snapshot, room: Room, beyond: Sequence[Pending]) -> Postponements:
    """`beyond` has the best-ranked job first. `room` is what the served jobs leave."""
    sites = [site for site in room.sites.values() if not site.kept and (site.free[GPU] > 0 or site.node.devices)]
    verdicts: dict[tuple[object, ...], bool] = {}
    admitting = {place: [site for site in sites if site.might_admit(place)] for place in {job.place for job in beyond}}
    postpone, resume = [], []
    for job in beyond:
        shape = room.shape_of(job)
        if shape not in verdicts:
            verdicts[shape] = _might_start(job, admitting[job.place], room)
        if verdicts[shape]:
            if job.postponed_until:
                resume.append(job)
        elif job.postponed_until < snapshot.now + _RENEWAL_SECONDS:
            postpone.append(job)
    names = {job.id for job in beyond}
    # A held job stays postponed, so that its release does not let it preempt.
    others = [job for job in snapshot.pending if job.postponed_until and job.priority and job.id not in names]
    free = sum(site.free[GPU] for site in sites)
    return Postponements(
        _first(postpone, _MOST_POSTPONED),
        [*others, *_first(resume, free + _MOST_RESUMED)],
        (snapshot.now // _PERIOD_SECONDS + 2) * _PERIOD_SECONDS,
    )


def _first(jobs: Sequence[Pending], count: int) -> list[Pending]:
    submissions = set(list(dict.fromkeys(job.submission for job in jobs))[:count])
    return [job for job in jobs if job.submission in submissions]


def _might_start(job: Pending, admitting: Sequence[Site], room: Room) -> bool:
    """In doubt it might: that is Slurm's decision, and a job that is postponed in error would leave GPUs idle."""
    if len(job.place.required) >= job.nodes and not job.spreads:
        admitting = [site for site in admitting if site.node.name in job.place.required]
    if job.spreads:
        return len(admitting) >= job.nodes and (
            job.part is not None or sum(site.free[GPU] for site in admitting) >= job.gpus
        )
    forms = room.forms(job)
    return any(_might_fit(form, site) for site in admitting for form in forms)


def _might_fit(job: Pending, site: Site) -> bool:
    lacking = set(site.lacks(site.need_of(job), site.free))
    if job.shares_cpus:
        lacking.discard("cpu")
    if job.part and site.node.devices and site.free[GPU] > 0:  # Slurm can be set to give parts of several GPUs
        lacking -= site.node.devices.keys()
    return not lacking
