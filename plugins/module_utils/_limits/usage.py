"""How much of a limit is used, and by which jobs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from .._model.cluster import WALL, Job, Live
from .._model.objects import QOS, Key
from .effective import Effective, Limit
from .rules import ACCOUNT, ALL, ONE_JOB, QUEUED, RUNNING, TIME, TRES_MINUTES, USER

Queue = Sequence[tuple[Job, Key]]  # each job with its association
Spent = Mapping[Key, Mapping[str, int]]  # the minutes of each TRES, and of WALL, that budgets have counted
Counter = tuple[Key, str, str]  # a holder, and for a QOS also USER or ACCOUNT with its name


def with_associations(jobs: Iterable[Job], live: Live) -> Queue:
    return [(job, live.by_id[job.association]) for job in jobs if job.association in live.by_id]


def counter_of(limit: Limit, association: Key) -> Counter:
    among = limit.rule.among
    if among == ALL:
        return limit.holder, ALL, ""
    if limit.holder.kind != QOS:
        return association, ALL, ""
    return limit.holder, among, association.user if among == USER else association.name


def counters_of(policy: Effective, association: Key, partitions: Sequence[str], qos: Sequence[str]) -> list[Counter]:
    """Those that count a job. A pending job counts towards the QOS of each of its partitions."""
    counters = [(key, ALL, "") for key in policy.chain(association)]
    for key in sorted({key for partition in partitions for one in qos for key in policy.qos_in_force(partition, one)}):
        counters += [(key, ALL, ""), (key, USER, association.user), (key, ACCOUNT, association.name)]
    return counters


class Usage:
    def __init__(self, policy: Effective, queue: Queue = (), spent: Callable[[], Spent] = dict) -> None:
        """`spent` is only called if a budget is in force."""
        self._policy, self._spent = policy, spent
        self._jobs: defaultdict[Counter, list[Job]] = defaultdict(list)
        for job, association in queue:
            self.add(job, association)

    def add(self, job: Job, association: Key) -> None:
        if not job.has_ended:
            for counter in counters_of(self._policy, association, job.partitions, job.qos):
                self._jobs[counter].append(job)

    def jobs(self, limit: Limit, association: Key) -> Sequence[Job]:
        """Those that count towards a limit, as it holds for this association."""
        if limit.rule.among == ONE_JOB or limit.rule.measure == TIME:
            return ()
        jobs = self._jobs.get(counter_of(limit, association), ())
        if limit.rule.measure == QUEUED:
            return jobs
        return [job for job in jobs if not job.pending and (not limit.tres or job.tres.get(limit.tres))]

    def held(self, limit: Limit, association: Key) -> int:
        """What those jobs have of it. Of minutes, that is what they have left."""
        jobs, measure = self.jobs(limit, association), limit.rule.measure
        if measure in (QUEUED, RUNNING):
            return sum(job.tasks for job in jobs)
        if measure == TRES_MINUTES:
            return int(sum(job.tres[limit.tres] * (job.minutes_left or 0) * self.factor(job.qos[0]) for job in jobs))
        if limit.tres == "node":
            return len(self.nodes(limit, association))
        return sum(job.tres[limit.tres] for job in jobs)

    def nodes(self, limit: Limit, association: Key) -> set[str]:
        """A node counts once, however many of the jobs are on it."""
        return {node for job in self.jobs(limit, association) for node in job.node_names}

    def spent(self, limit: Limit) -> int:
        """What past jobs have taken of a budget."""
        return self._spent().get(limit.holder, {}).get(limit.tres or WALL, 0) if limit.rule.is_budget else 0

    def factor(self, qos: str) -> float:
        return float(self._policy.state.get(Key(QOS, qos), {}).get("usage_factor", 1))
