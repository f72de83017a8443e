"""Making room for pending jobs, on paper: where each would run, and which unprotected jobs would have to go."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from .constraints import meets
from .model import GPU, Node, Pending, Place, Policy, Resources, Running, Snapshot
from .shares import Share

_Rank = tuple[int, int, int]  # of a victim; the lowest goes first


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
    return all(free.get(name, 0) >= count for name, count in need.items())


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

    def _holdings(self, job: Running) -> Iterable[tuple[_Site, Resources]]:
        return [(self._sites[name], held) for name, held in job.held.items() if name in self._sites]

    def _candidates(self, job: Pending, most: int) -> list[_Site]:
        """The nodes on which it could run once their unprotected jobs are gone, with at most `most` GPUs on each."""
        types = tuple(name for name in job.need if ":" in name)
        if (job.place, types) not in self._pools:
            self._pools[job.place, types] = [
                site
                for site in self._sites.values()
                if site.within_reach[GPU] and all(site.within_reach[name] for name in types) and site.admits(job.place)
            ]
        gpus, cpus, memory = (job.need.get(name, 0) for name in (GPU, "cpu", "mem"))
        sites = [
            site
            for site in self._pools[job.place, types]
            if (reach := site.within_reach)[GPU] >= gpus and reach["cpu"] >= cpus and reach["mem"] >= memory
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
        sites = self._candidates(job, -(-allowance_left // job.nodes))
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
        best: tuple[tuple[_Rank, int], _Site] | None = None
        bounds = [(min(map(self._rank, site.unprotected)), index) for index, site in enumerate(sites)]
        for bound, index in sorted(bounds):
            if best and (bound, 1) >= best[0]:
                break
            victims = self._victims_on(sites[index], sites[index].need_of(job))
            cost = max(map(self._rank, victims)), len(victims)
            if best is None or cost < best[0]:
                best = cost, sites[index]
        assert best is not None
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
        while any([self._spare(victim) for victim, _ in reversed(list(self.victims.values()))]):  # noqa: C419
            pass

    def _spare(self, victim: Running) -> bool:
        """Let it stay if the jobs that were to take its place fit beside it, or elsewhere."""
        homes = self._holdings(victim)
        for site, held in homes:
            site.free.subtract(held)
        moved: list[tuple[Pending, list[_Site], _Site]] = []
        for job, sites in self._placed:
            if job.nodes == 1 and any(site is sites[0] and min(site.free.values()) < 0 for site, _ in homes):
                most = sites[0].need_of(job)[GPU]
                others = (one for one in self._candidates(job, most) if _fits(one.need_of(job), one.free))
                if (other := next(others, None)) is not None:
                    moved.append((job, sites, sites[0]))
                    self._move(job, sites, other)
        if all(site.free[name] >= 0 for site, held in homes for name in held):
            del self.victims[victim.id]
            return True
        for job, sites, first in reversed(moved):
            self._move(job, sites, first)
        for site, held in homes:
            site.free.update(held)
        return False

    def _move(self, job: Pending, sites: list[_Site], other: _Site) -> None:
        self._occupy(job, sites, -1)
        sites[0] = other
        self._occupy(job, sites, 1)
