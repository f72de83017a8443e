"""What retiring, moved jobs and renames mean for people, in a plan's impact."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from .._limits.admission import obstacle
from .._limits.effective import Effective
from .._limits.places import in_words
from .._limits.usage import Queue, Usage
from .._model.cluster import RUNAWAY, Job
from .._model.errors import listed
from .._model.findings import JOBS_MOVED, RETIREMENT_BLOCKED, STRANDED, Impact, named_jobs
from .._model.objects import ACCOUNT, ASSOCIATION, USER, Key
from .._model.renaming import NewNames
from .._model.values import items
from .._plan.guards import END_RUNAWAYS
from .closing import still_open
from .retiring import Reasons

RETIRING, STAYS_OPEN, OLD_LOGIN = "retiring", "stays_open", "jobs_of_old_login"
# Slurm's reasons for a pending job that only a person can change.
_STUCK = ("JobHeld", "JobHold", "DependencyNeverSatisfied", "BadConstraints", "launch failed requeued held")


def of_retiring(reasons: Reasons, queue: Queue, policy: Effective, usage: Usage) -> Iterator[Impact]:
    associations = {job.id: association for job, association in queue}
    for key, jobs in sorted(reasons.jobs.items()):
        if key.kind == ASSOCIATION and Key(ACCOUNT, key.name) in reasons.jobs:
            continue
        yield Impact.on(RETIRING, jobs, f"{key} is closed to new jobs, and waits for {named_jobs(jobs)}.")
        causes = {job.id: _why_for_ever(job, associations.get(job.id), policy, usage) for job in jobs}
        if stuck := [job for job in jobs if causes[job.id]]:
            names = listed(f"{job.id} of {job.user} ({causes[job.id]})" for job in stuck)
            message = f"{key} would wait for ever for these jobs: {names}. Release or cancel them."
            yield Impact.on(RETIREMENT_BLOCKED, stuck, message)
    for key, dependants in sorted(reasons.dependants.items()):
        message = f"{key} is closed, but cannot go while this depends on it: {listed(dependants)}. Change that."
        yield Impact(RETIREMENT_BLOCKED, message)


def _why_for_ever(job: Job, association: Key | None, policy: Effective, usage: Usage) -> str:
    if job.reason == RUNAWAY:
        return f"only slurmdbd knows it, and {END_RUNAWAYS}"
    if not job.pending:
        return "it has no time limit" if job.minutes is None and not job.has_ended else ""
    if job.reason.replace("_", " ").startswith(_STUCK):
        return job.reason
    if association is None or association not in policy.state:
        return ""
    verdict = obstacle(policy, job, association)
    if verdict is None and (verdict := obstacle(policy, job, association, usage)):
        is_spent = any(policy.has_flag(breach.limit.holder.name, "NoDecay") for breach in verdict.breaches)
        return str(verdict) if is_spent else ""
    return str(verdict or "")


def of_what_stays_open(kept: Collection[Key], leavers: Collection[Key], policy: Effective) -> Iterator[Impact]:
    cause = "a QOS there has submit limits of its own"
    if "limits" not in policy.enforced:
        cause = "AccountingStorageEnforce lacks `limits`"
    for key in sorted(kept):
        if places := still_open(policy, key):
            where = in_words([place[1:] for place in places], policy.partitions)
            message = f"{key} stays open to new jobs ({where}), as {cause}."
            yield Impact(STAYS_OPEN, message, users=[key.user] if key.user else [])
    for user in sorted(leavers):
        rights = items(policy.state[user].get("admin_level", ""))
        for key, values in policy.state.items():
            if key.kind == ACCOUNT and user.name in items(values.get("coordinators", "")):
                rights.append(f"coordinator of {key.name}")
        if rights:
            message = f"{user} stays {listed(rights)} until they are removed, and so could open themselves again."
            yield Impact(STAYS_OPEN, message, users=[user.name])


def of_moves(moves: Mapping[str, str], queue: Queue, policy: Effective) -> Iterator[Impact]:
    for qos in sorted(set(moves.values())):
        moved = [(job.moved(moves), association) for job, association in queue if moves.get(job.id) == qos]
        jobs = [job for job, __ in moved]
        yield Impact.on(JOBS_MOVED, jobs, f"{named_jobs(jobs, 'pending')} would move to allocation {qos}.")
        for job, association in moved:
            if verdict := obstacle(policy, job, association):
                yield Impact.on(STRANDED, [job], f"{named_jobs([job], 'pending')} would never start: {verdict}.")


def of_renamed_users(names: NewNames, jobs: Sequence[Job]) -> Iterator[Impact]:
    for key, new in names.items():
        if key.kind == USER and (theirs := [job for job in jobs if job.user == key.name]):
            message = (
                f"{named_jobs(theirs)} belong to the login {key.name}, which loses its associations. Rename the login "
                f"to {new} with its uid, or pending ones may never start."
            )
            yield Impact.on(OLD_LOGIN, theirs, message)
