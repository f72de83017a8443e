"""The promises of docs/protected-gpus.md, checked against squeue's samples and slurmctld's log.

It is written from the manual, and shares no code with the balancer.
"""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timezone

from support.churn import ALLOWANCES

NODES = ("gpu1", "gpu2")
GPUS = 4  # on each


def _running(sample):
    return [job for job in sample.jobs if job.state == "RUNNING"]


def _occupied(jobs):
    return frozenset().union(*(job.gpus for job in jobs))


def _is_protected(job, sample):
    """Whichever way jobs that started in the same second are ordered."""
    older = [other for other in _running(sample) if other.user == job.user and other.start <= job.start]
    return len(_occupied(older)) <= ALLOWANCES[job.user]


def _is_unprotected(job, sample):
    older = [other for other in _running(sample) if other.user == job.user and other.start < job.start]
    return len(_occupied([job, *older])) > ALLOWANCES[job.user]


def _events(log, pattern):
    """The time of each line that matches, and the job that it names."""
    for stamp, job in re.findall(rf"^\[(\S{{23}})[^\]]*\] .*{pattern}", log, re.M):
        yield datetime.fromisoformat(stamp).replace(tzinfo=timezone.utc).timestamp(), job


def _downtime(churn, first, last):
    return [end - start for start, end in churn.outages if start < last and end > first]


def _must_be_postponed(name, sample, requeue_seconds):
    """Whether the job waits beyond its owner's allowance, and there is certainly no room for it."""
    running = _running(sample)
    free = GPUS * len(NODES) - len(_occupied(running))
    for job in _eligible(sample, requeue_seconds):
        if job.id == name:
            gpus = job.request.gpus * job.request.nodes
            held = len(_occupied(other for other in running if other.user == job.user))
            might_share = job.request.shards and any(other.request.shards for other in running)
            return held + gpus > ALLOWANCES[job.user] and gpus > free and not might_share
    return False


def preemptions(churn, log, requeue_seconds, cycle):
    """Each preemption, as its verdict, job and time."""
    holds = list(_events(log, r"hold on JobId=([0-9_]+)"))
    preemptors = _events(log, r"preempted JobId=.* for JobId=([0-9_]+)")
    for (time, name), (_, preemptor) in zip(_events(log, r"preempted JobId=([0-9_]+)"), preemptors):
        first = time - cycle - sum(_downtime(churn, time - cycle, time))
        earlier = [sample for sample in churn.samples if sample.time < time]
        recent = earlier[-1 - sum(sample.time > first for sample in earlier) :]
        states = [_is_protected(job, sample) for sample in recent for job in _running(sample) if job.id == name]
        if not states:
            verdict = "never seen running"
        elif not states[-1]:
            verdict = "unprotected"
        elif any(job == name and first <= held <= time for held, job in holds):
            settled = [sample for sample in earlier if sample.time > first - cycle]
            needless = all(_must_be_postponed(preemptor, sample, requeue_seconds) for sample in settled)
            if needless and not _downtime(churn, first - cycle, time):
                verdict = "held, for a job beyond the allowance"
            else:
                verdict = "just held by its owner"
        else:
            verdict = "protected"
        yield verdict, name, time


def _eligible(sample, requeue_seconds):
    """The pending jobs that nothing but the balancer and a lack of room keeps waiting, the oldest first."""
    active = Counter(job.array for job in sample.jobs if job.state != "PENDING")
    for job in sorted(sample.jobs, key=lambda job: (job.submitted, *map(int, job.id.split("_")))):
        resting = job.requeued and sample.time < job.submitted + requeue_seconds
        throttled = job.request.throttle and active[job.array] >= job.request.throttle
        if job.state == "PENDING" and not (job.held or resting or throttled):
            active[job.array] += 1
            yield job


def _entitled(sample, eligible):
    running = _running(sample)
    left = {
        user: most - len(_occupied(job for job in running if job.user == user)) for user, most in ALLOWANCES.items()
    }
    for job in eligible:
        if job.request.gpus * job.request.nodes <= left[job.user]:
            left[job.user] -= job.request.gpus * job.request.nodes
            yield job


def _fits_beside(job, others, sample):
    used = Counter(node for node, _ in _occupied(others))
    wanted = [job.request.node] if job.request.node else NODES
    nodes = [node for node in wanted if node not in sample.reserved and GPUS - used[node] >= job.request.gpus]
    return len(nodes) >= job.request.nodes


@dataclass
class _Clock:
    user: str
    entitled: float  # since when
    own_turn: float  # since when no other job of its owner has started or stopped waiting
    first_in_line: float  # nor has one that was entitled earlier
    with_room: float  # since when unprotected jobs could make room, and no entitled job has started


@dataclass(frozen=True, order=True)
class Wait:
    seconds: float
    job: str
    until: float


def longest_waits(churn, log, requeue_seconds, cycle, seconds_per_restart):
    """The worst wait of each kind, less what the manual allows for restarts of the balancer."""
    worst = dict.fromkeys(("in all", "first in line", "with room", "beyond the allowance"), Wait(0, "", 0))
    clocks, idle_since, runs = {}, {}, set()

    sharing = {job.id for sample in churn.samples for job in sample.jobs if job.request.shards}
    shard_victims = [time for time, job in _events(log, r"preempted JobId=([0-9_]+)") if job in sharing]

    def note(kind, job, since, now, extra=0):
        allowed = sum(seconds + extra for seconds in _downtime(churn, since, now))
        worst[kind] = max(worst[kind], Wait(round(now - since - allowed, 1), job, now))

    for sample in churn.samples:
        now, running = sample.time, _running(sample)
        eligible = list(_eligible(sample, requeue_seconds))
        entitled = {job.id: job for job in _entitled(sample, eligible)}
        started = [job for job in running if (job.id, job.start) not in runs]
        runs.update((job.id, job.start) for job in started)
        one_was_served = any(_is_protected(job, sample) for job in started)
        gone = [clocks.pop(name) for name in list(clocks) if name not in entitled]
        staying = [job for job in running if not _is_unprotected(job, sample)]
        for name, job in entitled.items():
            clock = clocks.setdefault(name, _Clock(job.user, now, now, now, now))
            if any(other.user == job.user for other in (*gone, *started)):
                clock.own_turn = clock.first_in_line = now
            if any(other.entitled <= clock.own_turn + cycle for other in gone):
                clock.first_in_line = now
            if one_was_served or not _fits_beside(job, staying, sample):
                clock.with_room = now
            for time in shard_victims:  # Slurm may take them one at a time
                if clock.with_room < time <= now:
                    clock.with_room = clock.first_in_line = time
            note("in all", name, clock.entitled, now)
            note("first in line", name, clock.first_in_line, now, seconds_per_restart)
            note("with room", name, clock.with_room, now)
        fitting = [] if entitled or started else [job.id for job in eligible if _fits_beside(job, running, sample)]
        idle_since = {name: idle_since.get(name, now) for name in fitting}
        for name, since in idle_since.items():
            note("beyond the allowance", name, since, now)
    return worst
