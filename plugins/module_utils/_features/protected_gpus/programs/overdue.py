"""Entitled jobs that later ones keep passing, and the nodes that are kept free for them.

No victim helps a job while protected jobs are in its way. If small jobs take each GPU as it becomes free, that never
changes. Priority is no cure: Slurm's backfill passes any job whose start it expects beyond its window.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .model import GPU, Pending, Place, Policy, Running, Snapshot, Wait, per_node
from .paper_node import PaperNode
from .placement import Room

_KEPT_SHARE = 4  # no further job gets nodes once one in this many nodes with GPUs is kept


class Overdue:
    def __init__(self, snapshot: Snapshot, policy: Policy, room: Room) -> None:
        self.kept: dict[str, tuple[str, ...]] = {}  # nodes by job
        self._snapshot, self._policy, self._room = snapshot, policy, room
        self._nodes = [node for node in room.nodes.values() if node.total.get(GPU) and node.usable]
        self._last_arrival = {node: max(map(self._arrival, node.staying), default=0) for node in self._nodes}
        # Many jobs are alike, so the answers of possible_nodes are kept.
        self._admitting: dict[Place, list[PaperNode]] = {}
        self._possible: dict[tuple[object, ...], list[PaperNode]] = {}

    def _arrival(self, job: Running) -> int:
        """When it began to wait as an entitled job, or else when it started."""
        wait = self._snapshot.waits.get(job.id)
        return wait.since if wait else job.start

    def possible_nodes(self, job: Pending) -> list[PaperNode]:
        """The nodes on which it could run if they were empty."""
        key = job.place, job.nodes, job.part, *job.need.items()
        if job.place not in self._admitting:
            self._admitting[job.place] = [node for node in self._nodes if node.admits(job.place)]
        if key not in self._possible:
            needs = [form.need for form in self._room.forms(job)]
            allowed = [node for node in self._admitting[job.place] if job.may_use(node.name)]
            self._possible[key] = [node for node in allowed if any(node.fits(need, node.total) for need in needs)]
        return self._possible[key]

    def jobs(self, candidates: Iterable[Pending]) -> list[Pending]:
        """Those that are overdue, the longest-waiting first."""
        waits = self._snapshot.waits
        deadline = self._snapshot.now - self._policy.reserve_seconds
        passed = [job for job in candidates if job.id in waits and waits[job.id].passed]
        overdue = [job for job in passed if waits[job.id].since <= deadline]
        return sorted(overdue, key=lambda job: waits[job.id].since)

    def keep_nodes(self, job: Pending, allowance_left: int) -> None:
        """Choose the nodes that are likely to have room first, and stay with them."""
        kept_count = sum(map(len, self.kept.values()))
        if job.place.reserved or kept_count * _KEPT_SHARE >= len(self._nodes):
            return
        most_gpus = per_node(allowance_left, job.nodes)
        unclaimed = [node for node in self.possible_nodes(job) if not node.kept and not node.promised]
        candidates = [node for node in unclaimed if self._room.may_hold(job, node, most_gpus)]
        if len(candidates) < job.nodes:
            return
        kept_before = self._snapshot.waits[job.id].nodes

        def best_first(node: PaperNode) -> tuple[bool, bool, int]:
            return node.name not in job.place.required, node.name not in kept_before, self._seconds_to_room(job, node)

        chosen = sorted(candidates, key=best_first)[: job.nodes]
        for node in chosen:
            node.kept = True
        self.kept[job.id] = tuple(sorted(node.name for node in chosen))

    def _seconds_to_room(self, job: Pending, node: PaperNode) -> int:
        """Until enough of the jobs that cannot be preempted have ended."""
        stock, seconds = node.within_reach.copy(), 0
        needs = [node.need_of(form) for form in self._room.forms(job)]
        for other in sorted(node.staying, key=self._seconds_left):
            if any(node.fits(need, stock) for need in needs):
                break
            node.give(stock, other.held[node.name])
            seconds = self._seconds_left(other)
        return seconds

    def _seconds_left(self, job: Running) -> int:
        """A guess: as long again as it has run, since most time limits are the partition's default."""
        age = self._snapshot.now - job.start
        return min(age, job.end - self._snapshot.now) if job.end else age

    def waits(self, entitled: Sequence[Pending]) -> dict[str, Wait]:
        """What the next decision has to know."""
        earlier = self._snapshot.waits
        waits = {job.id: Wait(earlier[job.id].since) for job in self._snapshot.running if job.id in earlier}
        for job in entitled:
            wait = earlier.get(job.id)
            if wait is None:
                waits[job.id] = Wait(self._snapshot.now)
                continue
            passed = wait.passed or any(self._last_arrival[node] > wait.since for node in self.possible_nodes(job))
            waits[job.id] = Wait(wait.since, passed, self.kept.get(job.id, wait.nodes))
        return waits
