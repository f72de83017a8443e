"""What a plan's changes to objects mean for the queue and for usage."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from .._limits.effective import Effective
from .._limits.impact import Impact, impact_of, new_rights, usage_lost
from .._limits.usage import with_associations
from .._model.cluster import RAW, Job
from .._model.generated import is_generated_qos, shared_name
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, Key
from .._model.settings import Settings
from .._model.view import CONF_FILES, JOBS, QOS_USAGE, RESERVATIONS, SHARES, SPENT, View
from .._plan.guards import Refusal, job_refusals, reservation_refusals
from .._plan.plan import Plan
from .._slurm.conf.parsed import Conf


def effects_on_jobs(
    plan: Plan, before: Effective, after: Effective, view: View, settings: Settings
) -> tuple[list[Impact], list[Refusal]]:
    if not plan.changes:
        return [], []
    conf = Conf.of(view.ask(CONF_FILES))
    jobs = [_as_submitted(job, conf) for job in view.ask(JOBS)]
    removed = plan.target.removed
    usage = _raw_usage({key for key in removed if not is_generated_qos(key.name)}, view)
    impact = impact_of(before, after, with_associations(jobs, view.live), lambda: view.ask(SPENT))
    refusals = list(job_refusals(removed, view.live, jobs, settings, view.facts.version))
    if any(key.kind == ACCOUNT for key in removed):
        refusals += reservation_refusals(removed, view.ask(RESERVATIONS))
    return [*new_rights(plan.changes), *impact, *usage_lost(usage)], refusals


def _as_submitted(job: Job, conf: Conf) -> Job:
    """With each shared partition in place of those that were generated from it."""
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
