"""Making room for pending jobs, on paper: where each would run, and which unprotected jobs would have to go."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from .model import GPU, OWNED, Pending, Place, Policy, Resources, Running, Snapshot
from .paper_node import Site
from .shares import Share

_Rank = tuple[int, int, int]  # of a victim; the lowest goes first
# Whether a victim can be spared is a packing problem, so the search for other places has limits.
_FEW_JOBS = 8
_MOST_TRIES = 200


class Room:
    def __init__(self, snapshot: Snapshot, policy: Policy, shares: Mapping[str, Share]) -> None:
        self._limits = policy.node_limits
        self.sites = {node.name: Site(node) for node in snapshot.nodes}
        self._exposed = {user: share.exposed for user, share in shares.items()}
        self._pools: dict[tuple[Place, tuple[str, ...]], list[Site]] = {}
        self._placed: list[tuple[Pending, list[Site]]] = []
        self._devices = sorted({device for node in snapshot.nodes for device in node.devices})
        self.victims: dict[str, tuple[Running, Pending]] = {}  # by id; each with the job that it was chosen for
        unprotected = {job.id for share in shares.values() for job in share.unprotected}
        for job in snapshot.running:
            for site, held in self._holdings(job):
                if job.leaving:
                    site.add(site.free, held)
                    site.add(site.within_reach, held)
                elif job.id in unprotected:
                    site.unprotected.append(job)
                    site.add(site.within_reach, held)
                else:
                    site.staying.append(job)
                site.held[job.user] += 0 if job.leaving else held.get(GPU, 0)
                if OWNED in held:
                    site.owner = job.user
        self._owners = {site.owner for site in self.sites.values()}
        self._open = [site for site in self.sites.values() if site.within_reach[GPU] or site.node.devices]

    def _holdings(self, job: Running) -> Iterable[tuple[Site, Resources]]:
        return [(self.sites[name], held) for name, held in job.held.items() if name in self.sites]

    def _candidates(self, job: Pending, most: int, may_preempt: bool) -> list[Site]:
        """The nodes on which it could run with at most `most` GPUs on each: as they are, or after preemption."""
        special = tuple(name for name in job.need if name not in (GPU, "cpu", "mem"))
        if (job.place, special) not in self._pools:
            self._pools[job.place, special] = [
                site
                for site in self._open
                if all(site.node.total.get(name) for name in special) and site.admits(job.place)
            ]
        gpus, cpus, memory = (job.need.get(name, 0) for name in (GPU, "cpu", "mem"))
        sites = [
            site
            for site in self._pools[job.place, special]
            if (room := site.within_reach if may_preempt else site.free)[GPU] >= gpus
            if room["cpu"] >= cpus and room["mem"] >= memory and not site.kept
        ]
        if len(job.place.required) >= job.nodes:
            sites = [site for site in sites if site.node.name in job.place.required]
        plain = not (special or job.whole or job.limited)
        return [
            site
            for site in sites
            if (plain and not site.owner)
            or (self.may_hold(job, site, most) and site.fits(site.need_of(job), site.within_reach))
        ]

    def may_hold(self, job: Pending, site: Site, most: int) -> bool:
        """Whether the GPUs that it would get on this node are at most `most`, and within the node's limit."""
        if job.limited and site.node.name in self._limits:
            most = min(most, self._limits[site.node.name] - site.held[job.user])
        return site.need_of(job).get(GPU, 0) <= most

    def shape_of(self, job: Pending) -> tuple[object, ...]:
        """The same for jobs that fit in the same places. Limits aside, the owner matters only with exclusive use."""
        owner = job.user if job.user in self._owners else ""
        return owner, job.place, job.nodes, job.whole, job.part, job.spreads, job.shares_cpus, *job.need.items()

    def forms(self, job: Pending) -> list[Pending]:
        """A job that asks for part of a GPU has one form for each GPU that it could get, with that in its need."""
        if not job.part:
            return [job]
        kind, count = job.part
        return [job._replace(need={**job.need, device: count}) for device in self._devices if device.startswith(kind)]

    def serve(self, job: Pending, allowance_left: int, may_preempt: bool) -> int:
        """Find room for a job, and give the GPUs that it would hold, or 0 if there is none."""
        most = -(-allowance_left // job.nodes)
        options = [(form, sites) for form in self.forms(job) if (sites := self._choose(form, most, may_preempt))]
        if not options:
            return 0
        form, chosen = min(options, key=lambda option: self._price(*option))
        for site in chosen:
            site.promised = True
            for victim in self._victims_on(site, site.need_of(form)):
                self._evict(victim, job)
        self._occupy(form, chosen, 1)
        self._placed.append((form, chosen))
        return max(job.gpus, sum(site.need_of(form).get(GPU, 0) for site in chosen) if job.whole else 0)

    def _choose(self, job: Pending, most: int, may_preempt: bool) -> list[Site]:
        sites = self._candidates(job, most, may_preempt)
        required = [site for site in sites if site.node.name in job.place.required][: job.nodes]
        if len(sites) < job.nodes or len(required) < min(len(job.place.required), job.nodes):
            return []
        ready = [site for site in sites if site not in required and site.fits(site.need_of(job), site.free)]
        chosen = [*required, *ready][: job.nodes]
        if not may_preempt and (
            len(chosen) < job.nodes or not all(one.fits(one.need_of(job), one.free) for one in chosen)
        ):
            return []
        while len(chosen) < job.nodes:
            chosen.append(self._cheapest(job, [site for site in sites if site not in chosen]))
        return chosen

    def _price(self, job: Pending, sites: list[Site]) -> list[_Rank]:
        """The ranks of the victims that it takes, from the least fitting on. None at all is cheapest."""
        victims = (victim for site in sites for victim in self._victims_on(site, site.need_of(job)))
        return sorted(map(self._rank, victims), reverse=True)

    def _rank(self, job: Running, taken: int = 0) -> _Rank:
        return taken - self._exposed[job.user], -job.start, -job.number

    def _cheapest(self, job: Pending, sites: list[Site]) -> Site:
        """The node whose least fitting victim fits best."""

        def priced(index: int) -> tuple[tuple[_Rank, int], Site]:
            victims = self._victims_on(sites[index], sites[index].need_of(job))
            return (max(map(self._rank, victims)), len(victims)), sites[index]

        bounds = sorted((min(map(self._rank, site.unprotected)), index) for index, site in enumerate(sites))
        best = priced(bounds[0][1])
        for bound, index in bounds[1:]:
            if (bound, 1) >= best[0]:
                break
            best = min(best, priced(index), key=lambda pair: pair[0])
        return best[1]

    def _victims_on(self, site: Site, need: Resources) -> list[Running]:
        free, left, name = Counter(site.free), list(site.unprotected), site.node.name
        victims: list[Running] = []
        taken: Counter[str] = Counter()
        while not site.fits(need, free):
            victim = min(left, key=lambda job: self._rank(job, taken[job.user]))
            left.remove(victim)
            victims.append(victim)
            taken[victim.user] += victim.gpus
            site.add(free, victim.held[name])
        for victim in reversed(victims[:-1]):
            site.add(free, victim.held[name], -1)
            if site.fits(need, free):
                victims.remove(victim)
            else:
                site.add(free, victim.held[name])
        return victims

    def _evict(self, victim: Running, job: Pending) -> None:
        self.victims[victim.id] = victim, job
        self._exposed[victim.user] -= victim.gpus
        for site, held in self._holdings(victim):
            site.unprotected.remove(victim)
            site.add(site.free, held)

    def _occupy(self, job: Pending, sites: Iterable[Site], sign: int) -> None:
        for site in sites:
            need = site.need_of(job)
            site.add(site.free, need, -sign)
            site.add(site.within_reach, need, -sign)
            site.held[job.user] += sign * need.get(GPU, 0)

    def spare(self) -> None:
        """A later, larger victim can leave room that makes an earlier one needless."""
        for victim, __ in reversed(list(self.victims.values())):
            homes = self._holdings(victim)
            for site, held in homes:
                site.add(site.free, held, -1)
            near = [pair for pair in self._placed if any(site in pair[1] for site, __ in homes)]
            if self._rearrange(near) or (len(near) < len(self._placed) <= _FEW_JOBS and self._rearrange(self._placed)):
                del self.victims[victim.id]
                continue
            for site, held in homes:
                site.add(site.free, held)

    def _rearrange(self, placed: list[tuple[Pending, list[Site]]]) -> bool:
        """Find places for these jobs without further victims, or else leave them where they are."""
        for job, sites in placed:
            self._occupy(job, sites, -1)
        found = self._place(placed, iter(range(_MOST_TRIES)))
        for job, sites in () if found else placed:
            self._occupy(job, sites, 1)
        return found

    def _place(self, placed: list[tuple[Pending, list[Site]]], tries: Iterator[int]) -> bool:
        if not placed:
            return True
        job, sites = placed[0]
        free = self._candidates(job, max(site.need_of(job).get(GPU, 0) for site in sites), may_preempt=False)
        fitting = [site for site in free if site.fits(site.need_of(job), site.free)]
        for chosen, __ in zip(itertools.combinations(fitting, job.nodes), tries):
            if len(job.place.required) >= job.nodes or job.place.required <= {site.node.name for site in chosen}:
                self._occupy(job, chosen, 1)
                if self._place(placed[1:], tries):
                    sites[:] = chosen
                    return True
                self._occupy(job, chosen, -1)
        return False
