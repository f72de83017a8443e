"""Whom a plan hurts, judged from the live queue."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from .._model.cluster import Job
from .._model.errors import counted, listed
from .._model.findings import MAY_BE_KILLED, STRANDED, Impact, named_jobs
from .._model.objects import ACCOUNT, USER, Key
from .._model.values import items
from .._plan.change import Change
from .admission import is_usable, obstacle
from .effective import Effective, Limit, Place
from .usage import Queue, Spent, Usage

OLD_QOS, LOCKED_OUT, USAGE_LOST = "jobs_on_old_qos", "users_locked_out", "usage_zeroed"
NEW_RIGHTS = "new_rights"
# Without AccountingStorageEnforce=safe, Slurm ends running jobs that reach these.
_KILLING = ("grp_tres_mins", "grp_wall", "max_tres_mins_per_job")


def impact_of(before: Effective, after: Effective, queue: Queue, spent: Callable[[], Spent]) -> list[Impact]:
    # Jobs whose association goes are a matter for the guards.
    queue = [(job, association) for job, association in queue if association in after.state]
    return [
        *_stranded(queue, before, after, spent),
        *_on_old_qos(queue, before, after),
        *_may_be_killed(queue, before, after),
        *_locked_out(before, after),
    ]


def _stranded(queue: Queue, before: Effective, after: Effective, spent: Callable[[], Spent]) -> Iterator[Impact]:
    """On an empty cluster, but with what past jobs have taken of the budgets."""
    old, new = Usage(before, spent=spent), Usage(after, spent=spent)
    groups: defaultdict[tuple[str, bool], list[Job]] = defaultdict(list)
    for job, association in queue:
        verdict = obstacle(after, job, association, new) if job.pending else None
        if verdict and not obstacle(before, job, association, old):
            for_ever = obstacle(after, job, association)
            groups[str(for_ever or verdict), bool(for_ever)].append(job)
    for (reason, is_for_ever), jobs in sorted(groups.items()):
        fate = "never start" if is_for_ever else "wait until usage decays or is reset"
        yield Impact.on(STRANDED, jobs, f"{named_jobs(jobs, 'pending')} would {fate}: {reason}.")


def _on_old_qos(queue: Queue, before: Effective, after: Effective) -> Iterator[Impact]:
    groups: defaultdict[tuple[str, str], list[Job]] = defaultdict(list)
    for job, association in queue:
        if job.pending or not job.qos:
            continue
        partition, qos = job.partitions[0], job.qos[0]
        specific = association._replace(partition=partition.lower())
        successor = specific if specific in after.access else association
        default = after.access[successor].default
        was_open = not before.closed(Place(association, partition, qos))
        closed = was_open and after.closed(Place(successor, partition, qos))
        was_default = qos == before.default_qos(association)
        if closed or (was_default and default not in ("", qos)):
            groups[qos, "" if default == qos else default].append(job)
    for (qos, default), jobs in sorted(groups.items()):
        ends = [job.end for job in jobs]
        until = f"until {max(ends)} at the latest" if all(ends) else "with no time limit"
        uncounted = f"the limits of QOS {default}" if default else "the limits of any other QOS"
        message = f"{named_jobs(jobs, 'running')} would stay on QOS {qos} {until}, and not count towards {uncounted}."
        yield Impact.on(OLD_QOS, jobs, message)


def _may_be_killed(queue: Queue, before: Effective, after: Effective) -> Iterator[Impact]:
    if "safe" in after.enforced:
        return
    groups: defaultdict[tuple[Key, str], list[Job]] = defaultdict(list)
    for job, association in queue:
        if job.pending or not job.qos:
            continue
        place = Place(association, job.partitions[0], job.qos[0])
        new = [limit for limit in after.limits(place) if _can_end(limit, job)]
        old = [limit for limit in before.limits(place) if _can_end(limit, job)] if new else []
        for key in {(limit.holder, limit.field) for limit in new if not any(_covers(one, limit) for one in old)}:
            groups[key].append(job)
    for (holder, name), jobs in sorted(groups.items()):
        running = named_jobs(jobs, "running")
        message = f"Slurm ends {running} once the lower {name} of {holder} is reached, which may be at once."
        yield Impact.on(MAY_BE_KILLED, jobs, message)


def _can_end(limit: Limit, job: Job) -> bool:
    return limit.field in _KILLING and (not limit.tres or bool(job.tres.get(limit.tres)))


def _covers(old: Limit, new: Limit) -> bool:
    """Whether the old limit counted the same, and was no higher."""
    counts_alike = (old.rule, old.tres) == (new.rule, new.tres) and (old.holder == new.holder or not new.rule.is_budget)
    return counts_alike and old.amount <= new.amount


def _locked_out(before: Effective, after: Effective) -> Iterator[Impact]:
    def can_run(policy: Effective, user: str) -> bool:
        return any(is_usable(policy, key) for key in policy.associations_by_user.get(user, ()))

    everybody = before.associations_by_user.keys() - {"root"}
    users = sorted(user for user in everybody if not can_run(after, user) and can_run(before, user))
    if users:
        message = f"{counted(len(users), 'user')} would lose their last way to run a job: {listed(users)}."
        yield Impact(LOCKED_OUT, message, users=users)


def new_rights(changes: Sequence[Change]) -> Iterator[Impact]:
    """Who comes to be able to change policy without a review. These lists are never cut."""
    by_role: defaultdict[str, list[str]] = defaultdict(list)
    for change in changes:
        if change.key.kind == USER:
            level = change.after.get("admin_level", "").lower()
            if level and change.before.get("admin_level", "").lower() != "administrator":
                by_role[f"{level} of every cluster in this slurmdbd"].append(change.key.name)
        elif change.key.kind == ACCOUNT:
            old, new = (items(values.get("coordinators", "")) for values in (change.before, change.after))
            if added := [user for user in new if user not in old]:
                by_role[f"coordinator of {change.key} and all below it"] = added
    for role, users in by_role.items():
        yield Impact(NEW_RIGHTS, f"{', '.join(users)} would become {role}.", users=users)


def usage_lost(usage: Mapping[Key, int]) -> Iterator[Impact]:
    """`usage` has the raw usage of the objects that are removed."""
    used = sorted((key for key in usage if usage[key]), key=lambda key: (-usage[key], key))
    if used:
        names = listed(f"{key} ({usage[key]})" for key in used)
        users = sorted({key.user for key in used if key.user})
        message = f"Removal sets this raw usage to zero, and a revert cannot restore it: {names}."
        yield Impact(USAGE_LOST, message, users=users)
