"""Whom a plan hurts, judged from the live queue."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._model.cluster import Facts, Job, Live
from .._model.errors import counted, listed
from .._model.objects import ASSOCIATION, Key
from .._model.tres import amounts
from .._model.values import seconds
from .._plan.target import Target
from .admission import Admission

STRANDED, OLD_QOS, MAY_BE_KILLED, LOCKED_OUT, USAGE_LOST = (
    "stranded_jobs",
    "jobs_on_old_qos",
    "jobs_may_be_killed",
    "users_locked_out",
    "usage_zeroed",
)
# Without AccountingStorageEnforce=safe, Slurm ends running jobs that reach these.
_KILLING = ("grp_tres_mins", "grp_wall", "max_tres_mins_per_job")


@dataclass(frozen=True)
class Impact:
    kind: str
    message: str
    jobs: Sequence[str] = ()
    users: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "message": self.message, "jobs": list(self.jobs), "users": list(self.users)}


def impact_of(live: Live, target: Target, facts: Facts, jobs: Sequence[Job], usage: Mapping[Key, int]) -> list[Impact]:
    """`usage` has the raw usage of the objects that are removed."""
    before, after = Admission({**live.objects, **live.running}, facts), Admission(target.objects, facts)
    by_id = {number: key for key, number in live.ids.items()}
    # Jobs whose association goes are a matter for the guards.
    queue = [(job, by_id[job.association]) for job in jobs if by_id.get(job.association) in target.objects]
    return [
        *_stranded(queue, before, after),
        *_on_old_qos(queue, before, after),
        *_may_be_killed(queue, before, after, facts),
        *_locked_out(before, after),
        *_usage_lost(usage),
    ]


def _about(kind: str, jobs: Sequence[Job], message: str) -> Impact:
    return Impact(kind, message, [job.id for job in jobs], sorted({job.user for job in jobs}))


def _named(jobs: Sequence[Job], state: str) -> str:
    count = counted(len(jobs), f"{state} job")
    names = listed(f"{job.id} of {job.user}" for job in jobs)
    return f"{count} ({names})"


def _stranded(queue: list[tuple[Job, Key]], before: Admission, after: Admission) -> Iterator[Impact]:
    groups: defaultdict[str, list[Job]] = defaultdict(list)
    for job, association in queue:
        reason = after.obstacle(job, association) if job.pending else ""
        if reason and not before.obstacle(job, association):
            groups[reason].append(job)
    for reason, jobs in sorted(groups.items()):
        yield _about(STRANDED, jobs, f"{_named(jobs, 'pending')} would never start: {reason}.")


def _on_old_qos(queue: list[tuple[Job, Key]], before: Admission, after: Admission) -> Iterator[Impact]:
    groups: defaultdict[tuple[str, str], list[Job]] = defaultdict(list)
    for job, association in queue:
        if job.pending or not job.qos:
            continue
        partition, qos = job.partitions[0], job.qos[0]
        specific = association._replace(partition=partition.lower())
        successor = specific if specific in after.access else association
        default = after.access[successor].default
        closed = after.closed(successor, partition, qos) and not before.closed(association, partition, qos)
        was_default = qos == (before.access[association].default or "normal")
        if closed or (was_default and default not in ("", qos)):
            groups[qos, "" if default == qos else default].append(job)
    for (qos, default), jobs in sorted(groups.items()):
        ends = [job.end for job in jobs]
        until = f"until {max(ends)} at the latest" if all(ends) else "with no time limit"
        uncounted = f"the limits of QOS {default}" if default else "the limits of any other QOS"
        message = f"{_named(jobs, 'running')} would stay on QOS {qos} {until}, and not count towards {uncounted}."
        yield _about(OLD_QOS, jobs, message)


def _may_be_killed(queue: list[tuple[Job, Key]], before: Admission, after: Admission, facts: Facts) -> Iterator[Impact]:
    enforced = facts.words("AccountingStorageEnforce")
    if "limits" not in enforced or "safe" in enforced:
        return
    groups: defaultdict[tuple[Key, str], list[Job]] = defaultdict(list)
    for job, association in queue:
        if job.pending or not job.qos:
            continue
        for key in [*after.qos_in_force(job.partitions[0], job.qos[0]), *after.chain(association)]:
            for name in _KILLING:
                if _tighter(before.state.get(key, {}).get(name, ""), after.state.get(key, {}).get(name, ""), job):
                    groups[key, name].append(job)
    for (key, name), jobs in sorted(groups.items()):
        message = (
            f"Slurm ends {_named(jobs, 'running')} once the lower {name} of {key} is reached, which may be at once."
        )
        yield _about(MAY_BE_KILLED, jobs, message)


def _tighter(old: str, new: str, job: Job) -> bool:
    """Whether a time, or the limit on a TRES that the job has, is new or has become lower."""
    if not new:
        return False
    if "=" not in new:
        return not old or seconds(new) < seconds(old)
    old_limits = amounts(old)
    for tres, limit in amounts(new).items():
        if job.tres.get(tres) and (tres not in old_limits or limit < old_limits[tres]):
            return True
    return False


def _associations_by_user(admission: Admission) -> defaultdict[str, list[Key]]:
    found: defaultdict[str, list[Key]] = defaultdict(list)
    for key in admission.state:
        if key.kind == ASSOCIATION and key.user != "root":
            found[key.user].append(key)
    return found


def _locked_out(before: Admission, after: Admission) -> Iterator[Impact]:
    kept = _associations_by_user(after)
    users = sorted(
        user
        for user, keys in _associations_by_user(before).items()
        if not any(map(after.is_usable, kept[user])) and any(map(before.is_usable, keys))
    )
    if users:
        message = f"{counted(len(users), 'user')} would lose their last way to run a job: {listed(users)}."
        yield Impact(LOCKED_OUT, message, users=users)


def _usage_lost(usage: Mapping[Key, int]) -> Iterator[Impact]:
    used = sorted((key for key in usage if usage[key]), key=lambda key: (-usage[key], key))
    if used:
        names = listed(f"{key} ({usage[key]})" for key in used)
        users = sorted({key.user for key in used if key.user})
        message = f"Removal sets this raw usage to zero, and a revert cannot restore it: {names}."
        yield Impact(USAGE_LOST, message, users=users)
