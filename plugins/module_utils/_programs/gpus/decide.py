"""The decision: from one snapshot, the priority that each job is to have. It is pure, and has no memory."""

from __future__ import annotations

import heapq
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .model import (
    DEPTH,
    ENTITLED,
    LAST,
    OTHER,
    RUNNING,
    SERVED,
    SLURMS_OWN,
    VICTIM,
    Pending,
    Policy,
    Running,
    Snapshot,
)
from .room import Room
from .shares import Share, shares_of

_MOST_VICTIMS = 50  # at one time
# A user's later jobs get the lowest priority, so that a change in their holdings does not touch thousands.
_RANKED_JOBS = 100


class Update(NamedTuple):
    job: str
    user: str
    priority: int
    reason: str
    release: bool = False  # its owner has held it while it runs, and Slurm takes no priority until it is released


class Decision(NamedTuple):
    updates: Sequence[Update]  # in the order in which they are safe: victims last
    shares: Mapping[str, Share]
    victims: Mapping[str, tuple[Running, Pending]]
    served: frozenset[str]


def decide(snapshot: Snapshot, policy: Policy) -> Decision:
    shares = shares_of(snapshot, policy)
    room = Room(snapshot, policy, shares)
    queues: defaultdict[str, list[Pending]] = defaultdict(list)
    for job in snapshot.pending:
        if job.qos == policy.qos and job.gpus and job.priority:
            queues[job.user].append(job)
    served = _serve(snapshot, queues, shares, room)
    room.spare()

    updates = list(protections(snapshot.running, policy.qos, room.victims))
    for user, jobs in queues.items():
        updates += _ranked(jobs, shares[user], served)
    for job in snapshot.pending:
        if job.priority >= VICTIM and (job.qos != policy.qos or not job.gpus):
            updates.append(Update(job.id, job.user, SLURMS_OWN, "it is not a GPU job of this QOS"))
    for victim, job in room.victims.values():
        if victim.priority != VICTIM:
            share = shares[victim.user]
            reason = f"victim for job {job.id} of {job.user}; {share.exposed} of {share.held} GPUs are unprotected"
            updates.append(Update(victim.id, victim.user, VICTIM, reason, not victim.priority))
    return Decision(updates, shares, room.victims, frozenset(served))


def protections(jobs: Sequence[Running], qos: str, victims: Mapping[str, object]) -> Iterator[Update]:
    for job in jobs:
        if job.qos == qos and job.priority != RUNNING and not (job.id in victims or job.leaving or job.suspended):
            reason = "no longer needed as a victim" if job.priority == VICTIM else "running"
            yield Update(job.id, job.user, RUNNING, reason, not job.priority)


def _serve(
    snapshot: Snapshot, queues: Mapping[str, list[Pending]], shares: Mapping[str, Share], room: Room
) -> dict[str, int]:
    """The jobs for which there is room, with their GPUs. Whoever would hold the fewest comes first."""
    age = {job.id: index for index, job in enumerate(snapshot.pending)}
    waiting = {
        user: deque(job for job in jobs if not (job.deferred or job.blocked or job.id in snapshot.set_aside))
        for user, jobs in queues.items()
        if shares[user].held < shares[user].allowance
    }
    turns = sorted((shares[user].held, age[jobs[0].id], user) for user, jobs in waiting.items() if jobs)
    served: dict[str, int] = {}
    hopeless = set()
    while turns:
        held, __, user = heapq.heappop(turns)
        job, left = waiting[user].popleft(), shares[user].allowance - held
        shape = user, job.place, job.nodes, job.whole, *job.need.items()
        if job.gpus <= left and shape not in hopeless:
            gpus = room.serve(job, left, may_preempt=len(room.victims) < _MOST_VICTIMS)
            if gpus:
                served[job.id] = gpus
                held += gpus
            else:
                hopeless.add(shape)
        if waiting[user] and held < shares[user].allowance:
            heapq.heappush(turns, (held, age[waiting[user][0].id], user))
    return served


def _ranked(jobs: Sequence[Pending], share: Share, served: Mapping[str, int]) -> Iterator[Update]:
    left = share.allowance - share.held - sum(served.get(job.id, 0) for job in jobs)
    holds, depth = f"holding {share.held} GPUs, with an allowance of {share.allowance}", min(share.held, DEPTH)
    submissions: set[str] = set()
    for job in jobs:
        submissions.add(job.id.partition("_")[0])
        if job.id in served:
            priority, reason = SERVED - depth, "within the allowance, and there is room for it"
        # An update wipes the reason for which a job waits, so one that is blocked must not change bands over that.
        elif not job.deferred and job.gpus <= left and not job.whole:
            left -= job.gpus
            priority, reason = ENTITLED - depth, "within the allowance, but no victim would help"
        elif len(submissions) > _RANKED_JOBS:
            priority, reason = LAST, f"behind {_RANKED_JOBS} other jobs of its owner"
        else:
            priority = OTHER - depth
            reason = "waits for a dependency or a time" if job.deferred else "beyond the allowance"
        if job.priority != priority:
            yield Update(job.id, job.user, priority, f"{reason}; {holds}")
