"""Node limits: which partitions stand for each shared one, and where a job belongs.

A job for the shared partition `gpu` is sent to `gpu@n1,gpu@n2`: a generated partition for each node that it fits.
job_submit.lua does that as a job is submitted, and `Routing.move_of` does it for the pending jobs during a run.
tests/integration/node_limits/test_routing.py holds the two together, and says where they differ by design.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from ..._model.cluster import Node, Placed
from ..._model.generated import generated_name, shared_name
from ..._model.objects import ASSOCIATION, State
from ..._model.serial import serializable
from .settings import NodeLimit

MOST_LIST = 1024  # Slurm rejects a job whose list of partitions has more characters
# In the AdminComment of a job that was sent to a limited partition and to another one. Once it runs in the other,
# nothing else shows that it names generated partitions, and Slurm kills a job when one that it names goes.
MIXED = "slurm-policy-routed"
_NEVER = 2**31 - 1  # the end of a job that has no time limit


@serializable
@dataclass(frozen=True)
class Route:
    """What holds for the jobs of one shared partition. job_submit.lua reads the fields by these names."""

    nodes: tuple[str, ...]  # by weight, the lowest first
    limit: Mapping[str, int]  # the TRES that one user may hold on one node
    multi_node: bool  # whether jobs of several nodes are let in
    exempt: tuple[str, ...]  # "USER ACCOUNT" for each association on the shared partition


@serializable
@dataclass(frozen=True)
class Hold:
    """Keeps a user off a node, since jobs of theirs run there which do not count. job_submit.lua reads it too."""

    ends: int  # when the last of the jobs reaches its time limit
    jobs: tuple[str, ...]


class Move(NamedTuple):
    partitions: tuple[str, ...]
    after: tuple[str, ...] = ()  # the jobs that it has to wait for


class _Place(NamedTuple):
    """Where a job may run: on one node of a shared partition or, without a node, in the partition itself."""

    partition: str
    node: str = ""

    @property
    def name(self) -> str:
        return generated_name(self.partition, self.node) if self.node else self.partition


@serializable
@dataclass(frozen=True)
class Routing:
    routes: Mapping[str, Route] = field(default_factory=dict)  # by shared partition
    nodes: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # the TRES of each, as far as known
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by node
    holds: Mapping[str, Mapping[str, Hold]] = field(default_factory=dict)  # by user, and then by node

    @classmethod
    def of(
        cls, entries: Sequence[NodeLimit], members: Mapping[str, Sequence[str]], nodes: Mapping[str, Node], state: State
    ) -> Routing:
        """`members` has the nodes of each partition. A shared partition that has none gets no route."""
        on_partitions = [key for key in state if key.kind == ASSOCIATION and key.partition]
        routes = {}
        for entry in entries:
            for shared in entry.partitions:
                if not members[shared]:
                    continue
                by_weight = sorted(members[shared], key=lambda node: nodes[node].weight)
                exempt = sorted(f"{key.user} {key.name}" for key in on_partitions if key.partition == shared.lower())
                routes[shared] = Route(tuple(by_weight), entry.tres, entry.allows_multi_node, tuple(exempt))
        used = [nodes[node] for shared in routes for node in members[shared]]
        return cls(routes, {node.name: node.tres for node in used}, {node.name: node.features for node in used})

    def for_lua(self) -> dict[str, Mapping[str, object]]:
        """The constants ROUTES, NODES, FEATURES and HOLDS of job_submit.lua, as plain data."""
        return {name.upper(): value for name, value in asdict(self).items()}

    def is_exempt(self, job: Placed, shared: str) -> bool:
        """Slurm takes no list of partitions from a user who has an association on one of them."""
        return f"{job.user} {job.account}".lower() in map(str.lower, self.routes[shared].exempt)

    def uncounted(self, jobs: Iterable[Placed]) -> Iterator[tuple[Placed, str]]:
        """Each job that runs in a shared partition itself, with each limited node on which it has limited TRES."""
        for job in jobs:
            if not job.active or not job.partitions:
                continue
            shared = job.partitions[0]
            if shared not in self.routes or self.is_exempt(job, shared):
                continue
            limited = [tres.partition(":")[0] for tres in self.routes[shared].limit]  # without the type of a GRES
            if any(job.tres.get(tres) for tres in limited):
                yield from ((job, node) for node in job.nodes if node in self.nodes)

    def move_of(self, job: Placed, gone: Collection[str], widen: bool) -> Move | None:
        """Where a pending job has to go, if anywhere.

        `gone` are the generated partitions that it must leave. With `widen`, a job that has been routed is routed anew,
        so that it gets the nodes that have been added.
        """
        must_leave = any(name in gone for name in job.partitions)
        is_unrouted = any(name in self.routes for name in job.partitions)
        requested = self._as_requested(job, gone)
        is_widened = widen and any(name in self.routes for name in requested)
        if not (must_leave or is_unrouted or is_widened):
            return None

        places = [place for partition in requested for place in self._places(job, partition)]
        if not must_leave and any(place.partition in self.routes and not place.node for place in places):
            return None  # it cannot be routed, and runs as it was submitted

        move = self._held_back(job, places)
        if len(",".join(move.partitions)) > MOST_LIST:
            # The update passes through job_submit.lua. That chooses among the nodes, since it sees all of the request.
            return Move(requested) if must_leave or is_unrouted else None
        return None if set(move.partitions) == set(job.partitions) else move

    def _as_requested(self, job: Placed, gone: Collection[str]) -> tuple[str, ...]:
        """The job's partitions, with each shared one in place of those that were generated for it."""
        names = []
        for name in job.partitions:
            shared = shared_name(name)
            names.append(shared if name in gone or shared in self.routes else name)
        return tuple(dict.fromkeys(names))

    def _places(self, job: Placed, partition: str) -> list[_Place]:
        """One for each node that the job fits. A job that is not routed there has the partition itself."""
        if partition not in self.routes or self.is_exempt(job, partition):
            return [_Place(partition)]
        nodes = self._fitting_nodes(job, self.routes[partition])
        return [_Place(partition, node) for node in nodes] or [_Place(partition)]

    def _fitting_nodes(self, job: Placed, route: Route) -> list[str]:
        is_over_limit = any(job.tres.get(tres, 0) > most for tres, most in route.limit.items())
        if is_over_limit or job.tres.get("node", 1) > 1:
            return []
        return [node for node in route.nodes if self._fits(job, node, route)]

    def _fits(self, job: Placed, node: str, route: Route) -> bool:
        if job.nodes and node not in job.nodes:
            return False
        has = self.nodes[node]
        if "cpu" in has and job.tres.get("cpu", 0) > has["cpu"]:
            return False
        if job.exclusive:  # it gets all of the node's CPUs and GRES, but only the memory that it asks for
            return all(has.get(tres, 0) <= most for tres, most in route.limit.items() if tres != "mem")
        return True

    def _held_back(self, job: Placed, places: Sequence[_Place]) -> Move:
        """Leaves out the nodes on which the user has a hold. If none is left, the job waits for the first to end."""
        holds = self.holds.get(job.user, {})
        free = [place for place in places if place.node not in holds]
        if free:
            return Move(_names(free))
        if job.dependent:  # the update would replace the job's own dependency
            return Move(_names(places))
        first = min((place.node for place in places), key=lambda node: holds[node].ends)
        return Move(_names(place for place in places if place.node == first), after=holds[first].jobs)


def _names(places: Iterable[_Place]) -> tuple[str, ...]:
    return tuple(place.name for place in places)


def holds_of(routing: Routing, jobs: Iterable[Placed], partitions: Collection[str]) -> dict[str, dict[str, Hold]]:
    """The holds, by user and node, for the jobs that run uncounted in these shared partitions."""
    holds: dict[str, dict[str, Hold]] = {}
    for job, node in sorted(routing.uncounted(jobs), key=lambda pair: pair[0].id):
        if job.partitions[0] in partitions:
            by_node = holds.setdefault(job.user, {})
            earlier = by_node.get(node, Hold(0, ()))
            by_node[node] = Hold(max(earlier.ends, job.end or _NEVER), (*earlier.jobs, job.id))
    return holds


def holders(
    jobs: Iterable[Placed], generated: Collection[str], going: Collection[str], retired_at: int
) -> list[Placed]:
    """The started jobs that may name a partition that is to go. Slurm shows only the one that each runs in."""
    if not going:
        return []
    found = []
    for job in jobs:
        if not job.active:
            continue
        was_routed = job.partitions[0] in generated or MIXED in job.admin_comment
        if job.partitions[0] in going or (was_routed and job.submitted <= retired_at):
            found.append(job)
    return found
