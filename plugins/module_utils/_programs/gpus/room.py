"""Making room for pending jobs, on paper: where each would run, and which unprotected jobs would have to go."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from .constraints import meets
from .model import GPU, Node, Pending, Place, Policy, Resources, Running, Snapshot
from .shares import Share

_Rank = tuple[int, int, int]  # of a victim; the lowest goes first
# Whether a victim can be spared is a packing problem, so the search for other places has limits.
_FEW_JOBS = 8
_MOST_TRIES = 200


class _Site:
    """A node. `within_reach` is what would be free if all of its unprotected jobs went."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.free = Counter(node.free)
        self.within_reach = Counter(node.free)
        self.unprotected: list[Running] = []
        self.held: Counter[str] = Counter()  # GPUs by user

    def need_of(self, job: Pending) -> Resources:
        if not job.whole:
            return job.need
        whole = {name: count for name, count in self.node.total.items() if name.partition(":")[0] in job.whole}
        return {**job.need, **{name: max(count, job.need.get(name, 0)) for name, count in whole.items()}}

    def admits(self, place: Place) -> bool:
        node = self.node
        return (
            node.usable
            and not node.partitions.isdisjoint(place.partitions)
            and node.name not in place.excluded
            and node.reserved == place.reserved
            and meets(node.features, place.constraint)
        )


def _fits(need: Resources, free: Mapping[str, int]) -> bool:
    return not [name for name, count in need.items() if free.get(name, 0) < count]


class Room:
    def __init__(self, snapshot: Snapshot, policy: Policy, shares: Mapping[str, Share]) -> None:
        self._limits = policy.node_limits
        self._sites = {node.name: _Site(node) for node in snapshot.nodes}
        self._exposed = {user: share.exposed for user, share in shares.items()}
        self._pools: dict[tuple[Place, tuple[str, ...]], list[_Site]] = {}
        self._placed: list[tuple[Pending, list[_Site]]] = []
        self.victims: dict[str, tuple[Running, Pending]] = {}  # by id; each with the job that it was chosen for
        unprotected = {job.id for share in shares.values() for job in share.unprotected}
        for job in snapshot.running:
            for site, held in self._holdings(job):
                if job.leaving:
                    site.free.update(held)
                elif job.id in unprotected:
                    site.unprotected.append(job)
                if job.leaving or job.id in unprotected:
                    site.within_reach.update(held)
                site.held[job.user] += 0 if job.leaving else held.get(GPU, 0)
        self._open = [site for site in self._sites.values() if site.within_reach[GPU]]

    def _holdings(self, job: Running) -> Iterable[tuple[_Site, Resources]]:
        return [(self._sites[name], held) for name, held in job.held.items() if name in self._sites]

    def _candidates(self, job: Pending, most: int, may_preempt: bool) -> list[_Site]:
        """The nodes on which it could run with at most `most` GPUs on each: as they are, or after preemption."""
        types = tuple(name for name in job.need if ":" in name)
        if (job.place, types) not in self._pools:
            self._pools[job.place, types] = [
                site
                for site in self._open
                if all(site.node.total.get(name) for name in types) and site.admits(job.place)
            ]
        gpus, cpus, memory = (job.need.get(name, 0) for name in (GPU, "cpu", "mem"))
        sites = [
            site
            for site in self._pools[job.place, types]
            if (room := site.within_reach if may_preempt else site.free)[GPU] >= gpus
            if room["cpu"] >= cpus and room["mem"] >= memory
        ]
        if len(job.place.required) >= job.nodes:
            sites = [site for site in sites if site.node.name in job.place.required]
        if types or job.whole or job.limited:
            sites = [site for site in sites if self._may_take(job, site, most)]
        return sites

    def _may_take(self, job: Pending, site: _Site, most: int) -> bool:
        need = site.need_of(job)
        left = self._limits.get(site.node.name, need[GPU] + site.held[job.user]) - site.held[job.user]
        return need[GPU] <= (min(most, left) if job.limited else most) and _fits(need, site.within_reach)

    def serve(self, job: Pending, allowance_left: int, may_preempt: bool) -> int:
        """Find room for a job, and give the GPUs that it would hold, or 0 if there is none."""
        sites = self._candidates(job, -(-allowance_left // job.nodes), may_preempt)
        required = [site for site in sites if site.node.name in job.place.required][: job.nodes]
        if len(sites) < job.nodes or len(required) < min(len(job.place.required), job.nodes):
            return 0
        ready = [site for site in sites if site not in required and _fits(site.need_of(job), site.free)]
        chosen = [*required, *ready][: job.nodes]
        if not may_preempt and (
            len(chosen) < job.nodes or not all(_fits(one.need_of(job), one.free) for one in chosen)
        ):
            return 0
        while len(chosen) < job.nodes:
            chosen.append(self._cheapest(job, [site for site in sites if site not in chosen]))
        for site in chosen:
            for victim in self._victims_on(site, site.need_of(job)):
                self._evict(victim, job)
        self._occupy(job, chosen, 1)
        self._placed.append((job, chosen))
        return max(job.gpus, sum(site.need_of(job)[GPU] for site in chosen) if job.whole else 0)

    def _rank(self, job: Running, taken: int = 0) -> _Rank:
        return taken - self._exposed[job.user], -job.start, -job.number

    def _cheapest(self, job: Pending, sites: list[_Site]) -> _Site:
        """The node whose least fitting victim fits best."""

        def priced(index: int) -> tuple[tuple[_Rank, int], _Site]:
            victims = self._victims_on(sites[index], sites[index].need_of(job))
            return (max(map(self._rank, victims)), len(victims)), sites[index]

        bounds = sorted((min(map(self._rank, site.unprotected)), index) for index, site in enumerate(sites))
        best = priced(bounds[0][1])
        for bound, index in bounds[1:]:
            if (bound, 1) >= best[0]:
                break
            best = min(best, priced(index), key=lambda pair: pair[0])
        return best[1]

    def _victims_on(self, site: _Site, need: Resources) -> list[Running]:
        free, left, name = Counter(site.free), list(site.unprotected), site.node.name
        victims: list[Running] = []
        taken: Counter[str] = Counter()
        while not _fits(need, free):
            victim = min(left, key=lambda job: self._rank(job, taken[job.user]))
            left.remove(victim)
            victims.append(victim)
            taken[victim.user] += victim.gpus
            free.update(victim.held[name])
        for victim in reversed(victims[:-1]):
            free.subtract(victim.held[name])
            if _fits(need, free):
                victims.remove(victim)
            else:
                free.update(victim.held[name])
        return victims

    def _evict(self, victim: Running, job: Pending) -> None:
        self.victims[victim.id] = victim, job
        self._exposed[victim.user] -= victim.gpus
        for site, held in self._holdings(victim):
            site.unprotected.remove(victim)
            site.free.update(held)

    def _occupy(self, job: Pending, sites: Iterable[_Site], sign: int) -> None:
        for site in sites:
            need = {name: sign * count for name, count in site.need_of(job).items()}
            site.free.subtract(need)
            site.within_reach.subtract(need)
            site.held[job.user] += need[GPU]

    def spare(self) -> None:
        """A later, larger victim can leave room that makes an earlier one needless."""
        for victim, __ in reversed(list(self.victims.values())):
            homes = self._holdings(victim)
            for site, held in homes:
                site.free.subtract(held)
            near = [pair for pair in self._placed if any(site in pair[1] for site, __ in homes)]
            if self._rearrange(near) or (len(near) < len(self._placed) <= _FEW_JOBS and self._rearrange(self._placed)):
                del self.victims[victim.id]
                continue
            for site, held in homes:
                site.free.update(held)

    def _rearrange(self, placed: list[tuple[Pending, list[_Site]]]) -> bool:
        """Find places for these jobs without further victims, or else leave them where they are."""
        for job, sites in placed:
            self._occupy(job, sites, -1)
        found = self._place(placed, iter(range(_MOST_TRIES)))
        for job, sites in () if found else placed:
            self._occupy(job, sites, 1)
        return found

    def _place(self, placed: list[tuple[Pending, list[_Site]]], tries: Iterator[int]) -> bool:
        if not placed:
            return True
        job, sites = placed[0]
        free = self._candidates(job, max(site.need_of(job)[GPU] for site in sites), may_preempt=False)
        fitting = [site for site in free if _fits(site.need_of(job), site.free)]
        for chosen, __ in zip(itertools.combinations(fitting, job.nodes), tries):
            if len(job.place.required) >= job.nodes or job.place.required <= {site.node.name for site in chosen}:
                self._occupy(job, chosen, 1)
                if self._place(placed[1:], tries):
                    sites[:] = chosen
                    return True
                self._occupy(job, chosen, -1)
        return False
