"""Making room for pending jobs, on paper: where each would run, and which unprotected jobs would have to go."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from .model import GPU, OWNED, Pending, Place, Policy, Resources, Running, Snapshot, per_node
from .paper_node import PaperNode
from .shares import Share

_Rank = tuple[int, int, int]  # of a victim; the lowest goes first
# Whether a victim can be spared is a packing problem, so the search for other places has limits.
_FEW_JOBS = 8
_MOST_TRIES = 200


class _Placement(NamedTuple):
    job: Pending
    nodes: list[PaperNode]  # they change when jobs are rearranged


class Room:
    """All nodes on paper. Each job that is served takes its room from them, and each victim gives its own back."""

    def __init__(self, snapshot: Snapshot, policy: Policy, shares: Mapping[str, Share]) -> None:
        self.nodes = {node.name: PaperNode(node) for node in snapshot.nodes}
        self.victims: dict[str, tuple[Running, Pending]] = {}  # by id; each with the job that it was chosen for
        self._limits = policy.node_limits
        self._exposed = {user: share.exposed for user, share in shares.items()}
        self._devices = sorted({device for node in snapshot.nodes for device in node.devices})
        self._placements: list[_Placement] = []
        self._pools: dict[tuple[Place, tuple[str, ...]], list[PaperNode]] = {}  # the answers of _pool
        unprotected = {job.id for share in shares.values() for job in share.unprotected}
        for job in snapshot.running:
            self._enter(job, is_unprotected=job.id in unprotected)
        self._owners = {node.owner for node in self.nodes.values()}
        self._with_gpus_in_reach = [node for node in self.nodes.values() if node.within_reach[GPU] or node.devices]

    def _enter(self, job: Running, is_unprotected: bool) -> None:
        for node, held in self._holdings(job):
            if OWNED in held:
                node.owner = job.user
            if job.leaving:
                node.give(node.free, held)
                node.give(node.within_reach, held)
                continue
            node.held[job.user] += held.get(GPU, 0)
            if is_unprotected:
                node.unprotected.append(job)
                node.give(node.within_reach, held)
            else:
                node.staying.append(job)

    def _holdings(self, job: Running) -> list[tuple[PaperNode, Resources]]:
        return [(self.nodes[name], held) for name, held in job.held.items() if name in self.nodes]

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

    def may_hold(self, job: Pending, node: PaperNode, most_gpus: int) -> bool:
        """Whether the GPUs that it would get on this node are at most `most_gpus`, and within the node's limit."""
        if job.limited and node.name in self._limits:
            most_gpus = min(most_gpus, self._limits[node.name] - node.held[job.user])
        return node.need_of(job).get(GPU, 0) <= most_gpus

    def serve(self, job: Pending, allowance_left: int, may_preempt: bool) -> int:
        """Find room for a job, and give the GPUs that it would hold, or 0 if there is none."""
        most_gpus = per_node(allowance_left, job.nodes)
        options = []
        for form in self.forms(job):
            nodes = self._choose_nodes(form, most_gpus, may_preempt)
            if nodes:
                options.append(_Placement(form, nodes))
        if not options:
            return 0
        form, nodes = best = min(options, key=self._price)
        for node in nodes:
            node.promised = True
            for victim in self._victims_on(node, form):
                self._evict(victim, job)
        _occupy(form, nodes)
        self._placements.append(best)
        if job.whole:
            return max(job.gpus, sum(node.need_of(form).get(GPU, 0) for node in nodes))
        return job.gpus

    def _choose_nodes(self, job: Pending, most_gpus: int, may_preempt: bool) -> list[PaperNode]:
        """First those that it requires, then those that have room, then the cheapest. Empty if there are too few."""
        candidates = self._candidates(job, most_gpus, may_preempt)
        required = [node for node in candidates if node.name in job.place.required][: job.nodes]
        if len(candidates) < job.nodes or len(required) < min(len(job.place.required), job.nodes):
            return []
        with_room = [node for node in candidates if node not in required and node.has_room_for(job)]
        chosen = [*required, *with_room][: job.nodes]
        if not may_preempt:
            needs_no_victim = len(chosen) == job.nodes and all(node.has_room_for(job) for node in chosen)
            return chosen if needs_no_victim else []
        while len(chosen) < job.nodes:
            chosen.append(self._cheapest(job, [node for node in candidates if node not in chosen]))
        return chosen

    def _candidates(self, job: Pending, most_gpus: int, may_preempt: bool) -> list[PaperNode]:
        """The nodes on which it could run with at most `most_gpus` on each: as they are, or after preemption."""
        special = tuple(name for name in job.need if name not in (GPU, "cpu", "mem"))
        gpus, cpus, memory = job.need.get(GPU, 0), job.need.get("cpu", 0), job.need.get("mem", 0)
        # This runs for each job and node, so the quick tests come first. For most jobs they are all that it takes.
        is_simple = not (special or job.whole or job.limited)
        is_tied = job.is_tied_to_nodes
        found = []
        for node in self._pool(job.place, special):
            stock = node.within_reach if may_preempt else node.free
            if stock[GPU] < gpus or stock["cpu"] < cpus or stock["mem"] < memory or node.kept:
                continue
            if is_tied and node.name not in job.place.required:
                continue
            if (is_simple and not node.owner) or self._is_within_reach(job, node, most_gpus):
                found.append(node)
        return found

    def _pool(self, place: Place, resources: tuple[str, ...]) -> list[PaperNode]:
        """The nodes that admit a job with this place, and have some of each of these resources."""
        if (place, resources) not in self._pools:
            equipped = (node for node in self._with_gpus_in_reach if all(map(node.total.get, resources)))
            self._pools[place, resources] = [node for node in equipped if node.admits(place)]
        return self._pools[place, resources]

    def _is_within_reach(self, job: Pending, node: PaperNode, most_gpus: int) -> bool:
        return self.may_hold(job, node, most_gpus) and node.fits(node.need_of(job), node.within_reach)

    def _rank(self, job: Running, gpus_taken: int = 0) -> _Rank:
        """The user with the most unprotected GPUs loses first, and of their jobs the one that started last."""
        return gpus_taken - self._exposed[job.user], -job.start, -job.number

    def _price(self, placement: _Placement) -> list[_Rank]:
        """The ranks of the victims that it takes, from the highest on. None at all is cheapest."""
        victims = [victim for node in placement.nodes for victim in self._victims_on(node, placement.job)]
        return sorted(map(self._rank, victims), reverse=True)

    def _cheapest(self, job: Pending, nodes: Sequence[PaperNode]) -> PaperNode:
        """The node on which the highest rank among the victims is lowest, and then the one with the fewest victims."""

        def cost_of(node: PaperNode) -> tuple[_Rank, int]:
            victims = self._victims_on(node, job)
            return max(map(self._rank, victims)), len(victims)

        # No node costs less than its lowest-ranked job alone, so most need not be worked out.
        least_cost = {node: (min(map(self._rank, node.unprotected)), 1) for node in nodes}
        best, *others = sorted(nodes, key=lambda node: least_cost[node])
        best_cost = cost_of(best)
        for node in others:
            if least_cost[node] >= best_cost:
                break
            cost = cost_of(node)
            if cost < best_cost:
                best, best_cost = node, cost
        return best

    def _victims_on(self, node: PaperNode, job: Pending) -> list[Running]:
        """Take unprotected jobs by rank until this one fits, and then put back those that it can do without."""
        need = node.need_of(job)
        free, left = Counter(node.free), list(node.unprotected)
        victims: list[Running] = []
        gpus_taken: Counter[str] = Counter()  # by user
        while not node.fits(need, free):
            victim = min(left, key=lambda other: self._rank(other, gpus_taken[other.user]))
            left.remove(victim)
            victims.append(victim)
            gpus_taken[victim.user] += victim.gpus
            node.give(free, victim.held[node.name])
        for victim in reversed(victims[:-1]):
            node.take(free, victim.held[node.name])
            if node.fits(need, free):
                victims.remove(victim)
            else:
                node.give(free, victim.held[node.name])
        return victims

    def _evict(self, victim: Running, job: Pending) -> None:
        self.victims[victim.id] = victim, job
        self._exposed[victim.user] -= victim.gpus
        for node, held in self._holdings(victim):
            node.unprotected.remove(victim)
            node.give(node.free, held)

    def spare_needless_victims(self) -> None:
        """A later, larger victim can leave room that makes an earlier one needless."""
        for victim, __ in reversed(list(self.victims.values())):
            holdings = self._holdings(victim)
            for node, held in holdings:
                node.take(node.free, held)
            if self._move_jobs_aside([node for node, __ in holdings]):
                del self.victims[victim.id]
            else:
                for node, held in holdings:
                    node.give(node.free, held)

    def _move_jobs_aside(self, crowded: Sequence[PaperNode]) -> bool:
        """Try other places for the served jobs on these nodes and then, if there are few, for all served jobs."""
        near = [placement for placement in self._placements if any(node in placement.nodes for node in crowded)]
        if self._rearrange(near):
            return True
        return len(near) < len(self._placements) <= _FEW_JOBS and self._rearrange(self._placements)

    def _rearrange(self, placements: Sequence[_Placement]) -> bool:
        """Find places for these jobs without further victims, or else leave them where they are."""
        for job, nodes in placements:
            _vacate(job, nodes)
        if self._place_anew(placements, tries=iter(range(_MOST_TRIES))):
            return True
        for job, nodes in placements:
            _occupy(job, nodes)
        return False

    def _place_anew(self, placements: Sequence[_Placement], tries: Iterator[int]) -> bool:
        """A search with backtracking. All of its levels draw on the same `tries`, and it fails when they run out."""
        if not placements:
            return True
        job, nodes = placements[0]
        most_gpus = max(node.need_of(job).get(GPU, 0) for node in nodes)
        with_room = [node for node in self._candidates(job, most_gpus, may_preempt=False) if node.has_room_for(job)]
        for chosen, __ in zip(itertools.combinations(with_room, job.nodes), tries):
            if job.is_tied_to_nodes or job.place.required <= {node.name for node in chosen}:
                _occupy(job, chosen)
                if self._place_anew(placements[1:], tries):
                    nodes[:] = chosen
                    return True
                _vacate(job, chosen)
        return False


def _occupy(job: Pending, nodes: Iterable[PaperNode]) -> None:
    for node in nodes:
        need = node.need_of(job)
        node.take(node.free, need)
        node.take(node.within_reach, need)
        node.held[job.user] += need.get(GPU, 0)


def _vacate(job: Pending, nodes: Iterable[PaperNode]) -> None:
    for node in nodes:
        need = node.need_of(job)
        node.give(node.free, need)
        node.give(node.within_reach, need)
        node.held[job.user] -= need.get(GPU, 0)
