"""The decision: from one snapshot, the priority that each job is to have, and what else is to change. It is pure."""

from __future__ import annotations

import heapq
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .model import (
    DEPTH,
    ENTITLED,
    FIRST,
    GPU,
    LAST,
    OTHER,
    OVERDUE,
    RUNNING,
    SERVED,
    SLURMS_OWN,
    VICTIM,
    Pending,
    Policy,
    Running,
    Snapshot,
    Update,
    Wait,
)
from .obstacles import obstacles
from .overdue import Overdue
from .placement import Room
from .postpone import Postponements, postponements
from .shares import Share, shares_of

_MOST_VICTIMS = 50  # at one time
# A user's later jobs get the lowest priority, so that a change in their holdings does not touch thousands.
_RANKED_JOBS = 100


class Decision(NamedTuple):
    updates: Sequence[Update]  # in the order in which they are safe: victims last
    shares: Mapping[str, Share]
    victims: Mapping[str, tuple[Running, Pending]]
    served: frozenset[str]
    postponements: Postponements
    kept: frozenset[str]  # the nodes on which nothing may start
    waits: Mapping[str, Wait]
    remarks: Sequence[str]  # on the entitled jobs that wait


class _Ranked(NamedTuple):
    """A pending job, with the priority that it is to have."""

    job: Pending
    priority: int
    reason: str


def decide(snapshot: Snapshot, policy: Policy) -> Decision:
    shares = shares_of(snapshot, policy)
    room = Room(snapshot, policy, shares)
    overdue = Overdue(snapshot, policy, room)
    jobs = [job for job in snapshot.pending if job.qos == policy.qos and job.gpus and job.priority]
    ready = [job for job in jobs if not (job.deferred or job.blocked or job.id in snapshot.set_aside)]
    turns = _Turns(shares, room, overdue)
    turns.serve_overdue(ready)
    turns.serve_in_turn(ready)
    room.spare_needless_victims()
    ranked = list(turns.ranks(jobs))

    updates = [
        *protections(snapshot.running, policy.qos, room.victims),
        *_rank_updates(ranked, shares),
        *_foreign_updates(snapshot.pending, policy.qos),
        *_victim_updates(room, shares),
    ]
    entitled = [one.job for one in ranked if one.priority > VICTIM]
    best_first = sorted(ranked, key=lambda one: -one.priority)
    beyond = [one.job for one in best_first if one.priority < VICTIM and not one.job.deferred]
    waiting = [job for job in entitled if job.id not in turns.served and not job.blocked]
    return Decision(
        updates=updates,
        shares=shares,
        victims=room.victims,
        served=frozenset(turns.served),
        postponements=postponements(snapshot, room, beyond if policy.postpone else []),
        kept=frozenset(node for nodes in overdue.kept.values() for node in nodes),
        waits=overdue.waits(entitled),
        remarks=list(_remarks(waiting, obstacles(waiting, room), overdue.kept)),
    )


def protections(jobs: Sequence[Running], qos: str, victims: Mapping[str, object]) -> Iterator[Update]:
    """Lift the running jobs of the QOS that are no victims, so that no pending job can preempt them."""
    for job in jobs:
        if job.qos == qos and job.priority != RUNNING and not (job.id in victims or job.leaving or job.suspended):
            reason = "no longer needed as a victim" if job.priority == VICTIM else "running"
            yield Update(job.id, job.user, RUNNING, reason, release=job.priority == 0)


def _rank_updates(ranked: Sequence[_Ranked], shares: Mapping[str, Share]) -> Iterator[Update]:
    for job, priority, reason in ranked:
        if job.priority != priority:
            share = shares[job.user]
            holding = f"holding {share.held} GPUs, with an allowance of {share.allowance}"
            yield Update(job.id, job.user, priority, f"{reason}; {holding}")


def _foreign_updates(jobs: Sequence[Pending], qos: str) -> Iterator[Update]:
    """For the pending jobs that have one of our high priorities, and should have none."""
    for job in jobs:
        if job.priority >= VICTIM and (job.qos != qos or not job.gpus):
            yield Update(job.id, job.user, SLURMS_OWN, "it is not a GPU job of this QOS")


def _victim_updates(room: Room, shares: Mapping[str, Share]) -> Iterator[Update]:
    for victim, job in room.victims.values():
        if victim.priority != VICTIM:
            share = shares[victim.user]
            reason = f"victim for job {job.id} of {job.user}; {share.exposed} of {share.held} GPUs are unprotected"
            yield Update(victim.id, victim.user, VICTIM, reason, release=victim.priority == 0)


def _remarks(
    waiting: Sequence[Pending], in_the_way: Mapping[str, str], kept: Mapping[str, Sequence[str]]
) -> Iterator[str]:
    for job in waiting:
        if job.id in in_the_way:
            yield f"Job {job.id} of {job.user} is within the allowance, and waits: {in_the_way[job.id]}."
        if job.id in kept:
            yield f"Job {job.id} of {job.user} is overdue, so no other job may start on {','.join(kept[job.id])}."


class _Turns:
    """Gives out the room, and each user's allowance."""

    def __init__(self, shares: Mapping[str, Share], room: Room, overdue: Overdue) -> None:
        self._shares, self._room, self._overdue = shares, room, overdue
        self._left = {user: share.allowance - share.held for user, share in shares.items()}  # of the allowance
        self._overdue_order: dict[str, int] = {}  # for each overdue job, how many come before it
        self.served: set[str] = set()

    def _try_to_serve(self, job: Pending) -> bool:
        gpus = self._room.serve(job, self._left[job.user], may_preempt=len(self._room.victims) < _MOST_VICTIMS)
        if gpus:
            self.served.add(job.id)
            self._left[job.user] -= gpus
        return bool(gpus)

    def _gpus_of(self, job: Pending) -> int:
        """A job that takes whole nodes gets more than it has asked for."""
        if GPU not in job.whole:
            return job.gpus
        smallest = min((node.total[GPU] for node in self._overdue.possible_nodes(job)), default=0)
        return max(job.gpus, smallest * job.nodes)

    def serve_overdue(self, ready: Sequence[Pending]) -> None:
        """Each gets room, or else nodes are kept for it. Either way it uses up its owner's allowance."""
        for job in self._overdue.jobs(ready):
            gpus = self._gpus_of(job)
            if gpus <= self._left[job.user]:
                self._overdue_order[job.id] = min(len(self._overdue_order), DEPTH)
                if not self._try_to_serve(job):
                    self._overdue.keep_nodes(job, self._left[job.user])
                    self._left[job.user] -= gpus

    def serve_in_turn(self, ready: Sequence[Pending]) -> None:
        """Whoever would hold the fewest GPUs comes first, and then the oldest job."""
        waiting: defaultdict[str, deque[tuple[int, Pending]]] = defaultdict(deque)
        for position, job in enumerate(ready):
            if job.id not in self._overdue_order and self._left[job.user] > 0:
                waiting[job.user].append((position, job))

        def turn_of(user: str) -> tuple[int, int, str]:
            would_hold = self._shares[user].allowance - self._left[user]
            position, __ = waiting[user][0]
            return would_hold, position, user

        turns = sorted(map(turn_of, waiting))  # a sorted list is a heap
        hopeless = set()  # a job that is like one which found no room need not be tried
        while turns:
            __, __, user = heapq.heappop(turns)
            __, job = waiting[user].popleft()
            kind = user, self._room.shape_of(job)
            if job.gpus <= self._left[user] and kind not in hopeless:
                is_served = self._try_to_serve(job)
                if not is_served:
                    hopeless.add(kind)
            if waiting[user] and self._left[user] > 0:
                heapq.heappush(turns, turn_of(user))

    def ranks(self, jobs: Sequence[Pending]) -> Iterator[_Ranked]:
        """Call it once all jobs have had their turn."""
        left = dict(self._left)
        submissions: defaultdict[str, set[str]] = defaultdict(set)
        for job in jobs:
            submissions[job.user].add(job.submission)
            depth = min(self._shares[job.user].held, DEPTH)
            order = self._overdue_order.get(job.id)
            if job.id in self.served and order is not None:
                yield _Ranked(job, FIRST - order, "overdue, and there is room for it")
            elif job.id in self.served:
                yield _Ranked(job, SERVED - depth, "within the allowance, and there is room for it")
            elif order is not None:
                yield _Ranked(job, OVERDUE - order, "within the allowance, and later jobs have passed it")
            # An update wipes the reason for which a job waits, so one that is blocked must not change bands over that.
            elif not job.deferred and self._gpus_of(job) <= left[job.user]:
                left[job.user] -= self._gpus_of(job)
                yield _Ranked(job, ENTITLED - depth, "within the allowance, but no victim would help")
            elif len(submissions[job.user]) > _RANKED_JOBS:
                yield _Ranked(job, LAST, f"behind {_RANKED_JOBS} other jobs of its owner")
            else:
                reason = "waits for a dependency or a time" if job.deferred else "beyond the allowance"
                yield _Ranked(job, OTHER - depth, reason)
