"""Entitled jobs that later ones keep passing, and the nodes that are kept free for them.

No victim helps a job while protected jobs are in its way. If small jobs take each GPU as it becomes free, that never
changes. Priority is no cure: Slurm's backfill passes any job whose start it expects beyond its window.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .model import GPU, Pending, Place, Policy, Running, Snapshot, Wait
from .paper_node import Site
from .placement import Room

_KEPT_SHARE = 4  # no further job gets nodes once one in this many nodes with GPUs is kept


class Overdue:
    def __init__(self, snapshot: Snapshot, policy: Policy, room: Room) -> None:
        self._snapshot, self._policy, self._room = snapshot, policy, room
        self._sites = [site for site in room.sites.values() if site.node.total.get(GPU) and site.node.usable]
        self._homes: dict[tuple[object, ...], list[Site]] = {}
        self._admitting: dict[Place, list[Site]] = {}
        self._latest = {site: max(map(self._came, site.staying), default=0) for site in self._sites}
        self.kept: dict[str, tuple[str, ...]] = {}  # nodes by job

    def _came(self, job: Running) -> int:
        wait = self._snapshot.waits.get(job.id)
        return wait.since if wait else job.start

    def homes(self, job: Pending) -> list[Site]:
        """The nodes on which it could run if they were empty."""
        key = job.place, job.nodes, job.part, *job.need.items()
        if job.place not in self._admitting:
            self._admitting[job.place] = [site for site in self._sites if site.admits(job.place)]
        if key not in self._homes:
            forms, required = self._room.forms(job), job.place.required
            self._homes[key] = [
                site
                for site in self._admitting[job.place]
                if len(required) < job.nodes or site.node.name in required
                if any(site.fits(form.need, site.node.total) for form in forms)
            ]
        return self._homes[key]

    def jobs(self, candidates: Iterable[Pending]) -> list[Pending]:
        """Those that are overdue, the longest-waiting first."""
        waits, deadline = self._snapshot.waits, self._snapshot.now - self._policy.reserve_seconds
        passed = (job for job in candidates if job.id in waits and waits[job.id].passed)
        return sorted((job for job in passed if waits[job.id].since <= deadline), key=lambda job: waits[job.id].since)

    def keep_nodes(self, job: Pending, allowance_left: int) -> None:
        """Choose the nodes that are likely to have room first, and stay with them."""
        if job.place.reserved or sum(map(len, self.kept.values())) * _KEPT_SHARE >= len(self._sites):
            return
        most, earlier = -(-allowance_left // job.nodes), self._snapshot.waits[job.id].nodes
        sites = [site for site in self.homes(job) if not site.kept and not site.promised]
        sites = [site for site in sites if self._room.may_hold(job, site, most)]
        sites.sort(
            key=lambda site: (
                site.node.name not in job.place.required,
                site.node.name not in earlier,
                self._seconds_to_room(job, site),
            )
        )
        if len(sites) >= job.nodes:
            for site in sites[: job.nodes]:
                site.kept = True
            self.kept[job.id] = tuple(sorted(site.node.name for site in sites[: job.nodes]))

    def _seconds_to_room(self, job: Pending, site: Site) -> int:
        stock, seconds = site.within_reach.copy(), 0
        needs = [site.need_of(form) for form in self._room.forms(job)]
        for other in sorted(site.staying, key=self._seconds_left):
            if any(site.fits(need, stock) for need in needs):
                break
            site.add(stock, other.held[site.node.name])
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
            passed = wait.passed or any(self._latest[site] > wait.since for site in self.homes(job))
            waits[job.id] = Wait(wait.since, passed, self.kept.get(job.id, wait.nodes))
        return waits
