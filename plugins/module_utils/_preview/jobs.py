"""What a plan's changes to objects mean for the queue and for usage."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from .._kinds.partition import QOS_RULES
from .._limits.effective import Effective, as_running, members_by
from .._limits.impact import impact_of, new_rights, usage_lost
from .._limits.usage import with_associations
from .._model.cluster import RAW, Job
from .._model.findings import Impact, Refusal
from .._model.generated import is_generated_qos, shared_name
from .._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS, Key
from .._model.settings import Settings
from .._model.view import CONF_FILES, JOBS, QOS_USAGE, RESERVATIONS, RUNAWAY_JOBS, SHARES, SPENT, View
from .._plan.guards import job_refusals, reservation_refusals, reservations_after
from .._plan.plan import Plan
from .._slurm.conf.parsed import Conf
from .timing import Course


def policies_around(plan: Plan, view: View, reloads: bool) -> tuple[Effective, Effective]:
    """Before a plan and after it. Unless it `reloads` slurm.conf, what was set with scontrol stays."""
    objects = dict(plan.target.objects)
    for key, running in view.live.running.items():
        if key.kind == PARTITION and key in objects and not reloads:
            rules = {name: value for name, value in objects[key].items() if name in QOS_RULES}
            objects[key] = {**{name: value for name, value in running.items() if name not in QOS_RULES}, **rules}
    # A directory can be slow, so it is asked only if the plan is about groups.
    is_about_groups = any(one.key.kind == PARTITION and "allow_groups" in one.after for one in plan.changes)
    members = members_by(view) if is_about_groups else None
    return as_running(view, members), Effective(objects, view.facts, members)


def effects_on_jobs(
    course: Course, before: Effective, after: Effective, view: View, settings: Settings
) -> tuple[list[Impact], list[Refusal]]:
    plan = course.plan
    if not plan.changes:
        return [], []
    jobs = [job.moved(course.moves) for job in jobs_as_submitted(view)]
    removed = plan.target.removed
    carried = {key.name for key in course.carried}  # the accounts whose usage moves
    losing = {key for key in removed if not is_generated_qos(key.name) and (key.kind == QOS or key.name not in carried)}
    usage = _raw_usage(losing, view)
    impact = impact_of(before, after, with_associations(jobs, view.live), lambda: view.ask(SPENT))
    runaways = view.ask(RUNAWAY_JOBS) if any(key.kind in (ACCOUNT, ASSOCIATION, QOS) for key in removed) else ()
    refusals = list(job_refusals(removed, view.live, [*jobs, *runaways], settings, view.facts.version))
    if any(key.kind == ACCOUNT for key in removed):
        refusals += reservation_refusals(
            removed, reservations_after(plan.target.objects, removed, view.ask(RESERVATIONS))
        )
    return [*new_rights(plan.changes), *impact, *usage_lost(usage)], refusals


def jobs_as_submitted(view: View) -> list[Job]:
    """The queue, with each shared partition in place of those that were generated from it."""
    conf = Conf.of(view.ask(CONF_FILES))
    return [_as_submitted(job, conf) for job in view.ask(JOBS)]


def _as_submitted(job: Job, conf: Conf) -> Job:
    names = (shared_name(name) if name in conf.generated else name for name in job.partitions)
    return replace(job, partitions=tuple(dict.fromkeys(names)))


def _raw_usage(keys: Collection[Key], view: View) -> dict[Key, int]:
    """Of those of these objects that have any."""
    if not view.facts.counts_usage:
        return {}
    kinds = {key.kind for key in keys}
    usage: dict[Key, int] = {}
    if kinds & {ACCOUNT, ASSOCIATION}:
        usage.update({key: int(held[RAW]) for key, held in view.ask(SHARES).items()})
    if QOS in kinds:
        usage.update(view.ask(QOS_USAGE))
    return {key: raw for key, raw in usage.items() if raw and key in keys}
