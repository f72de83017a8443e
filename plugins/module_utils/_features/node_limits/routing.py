"""Node limits: which partitions stand for each shared one, and where a job belongs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._model.cluster import Node, Placed
from ..._model.features import MOST_LIST, NodeLimit
from ..._model.generated import generated_name, shared_name
from ..._model.objects import ASSOCIATION, State


class Move(NamedTuple):
    partitions: tuple[str, ...]
    after: tuple[str, ...] = ()  # the jobs that it has to wait for


@dataclass(frozen=True)
class Routing:
    """All is plain data, since job_submit.lua gets it too. It makes the same choices as `move_of`."""

    # Shared partition: nodes, limit, multi_node, and exempt, a list of "user account".
    routes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    nodes: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # the TRES of each, as far as known
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)
    holds: Mapping[str, Mapping[str, Mapping[str, Any]]] = field(default_factory=dict)  # user, node: ends, and jobs

    @classmethod
    def of(
        cls, entries: Sequence[NodeLimit], members: Mapping[str, Sequence[str]], nodes: Mapping[str, Node], state: State
    ) -> Routing:
        own = [key for key in state if key.kind == ASSOCIATION and key.partition]
        routes = {
            name: {
                "nodes": sorted(members[name], key=lambda node: nodes[node].weight),
                "limit": entry.tres,
                "multi_node": entry.allows_multi_node,
                "exempt": sorted(f"{key.user} {key.name}" for key in own if key.partition == name.lower()),
            }
            for entry in entries
            for name in entry.partitions
            if members[name]
        }
        used = [nodes[node] for name in routes for node in members[name]]
        return cls(routes, {node.name: node.tres for node in used}, {node.name: node.features for node in used})

    def is_exempt(self, job: Placed, shared: str) -> bool:
        """Slurm takes no list of partitions from a user who has an association on one of them."""
        return f"{job.user} {job.account}".lower() in map(str.lower, self.routes[shared]["exempt"])

    def uncounted(self, jobs: Iterable[Placed]) -> Iterator[tuple[Placed, str]]:
        """Each job that runs in a shared partition itself, with each limited node on which it has limited TRES."""
        for job in jobs:
            route = self.routes.get(job.partitions[0]) if job.active and job.partitions else None
            if route and not self.is_exempt(job, job.partitions[0]):
                holds = any(job.tres.get(tres.partition(":")[0]) for tres in route["limit"])
                yield from ((job, node) for node in job.nodes if holds and node in self.nodes)

    def _fitting(self, job: Placed, shared: str) -> list[str]:
        limit = self.routes[shared]["limit"]
        if job.tres.get("node", 1) > 1 or any(job.tres.get(tres, 0) > most for tres, most in limit.items()):
            return []
        return [
            node
            for node in self.routes[shared]["nodes"]
            if node in (job.nodes or (node,))
            and job.tres.get("cpu", 0) <= self.nodes[node].get("cpu", job.tres.get("cpu", 0))
            and not (
                job.exclusive and any(self.nodes[node].get(tres, 0) > limit[tres] for tres in limit if tres != "mem")
            )
        ]

    def move_of(self, job: Placed, gone: Collection[str], widen: bool) -> Move | None:
        """Where a pending job has to go, if anywhere. `gone` are the generated partitions that it must leave."""
        leaves = any(name in gone for name in job.partitions)
        named = [
            shared_name(name) if name in gone or shared_name(name) in self.routes else name for name in job.partitions
        ]
        if not leaves and not any(name in self.routes for name in (named if widen else job.partitions)):
            return None
        places = [
            (name, node)
            for name in dict.fromkeys(named)
            for node in (self._fitting(job, name) if name in self.routes and not self.is_exempt(job, name) else [])
            or [""]
        ]
        if not leaves and any(name in self.routes and not node for name, node in places):
            return None  # it runs as it was submitted
        holds, after = self.holds.get(job.user, {}), ()
        free = [(name, node) for name, node in places if node not in holds]
        if not free and not job.dependent:
            first = min((node for __, node in places), key=lambda node: holds[node]["ends"])
            free, after = [place for place in places if place[1] == first], tuple(holds[first]["jobs"])
        partitions = tuple(generated_name(name, node) if node else name for name, node in free or places)
        if len(",".join(partitions)) > MOST_LIST:  # job_submit.lua chooses, since it sees all that the job asks for
            return (
                Move(tuple(dict.fromkeys(named)))
                if leaves or set(named) & self.routes.keys() & set(job.partitions)
                else None
            )
        return None if set(partitions) == set(job.partitions) else Move(partitions, after)


def holds_of(routing: Routing, jobs: Iterable[Placed], partitions: Collection[str]) -> dict[str, dict[str, Any]]:
    holds: dict[str, dict[str, Any]] = {}
    for job, node in sorted(routing.uncounted(jobs), key=lambda pair: pair[0].id):
        if job.partitions[0] in partitions:
            hold = holds.setdefault(job.user, {}).setdefault(node, {"ends": 0, "jobs": []})
            hold.update(ends=max(hold["ends"], job.end or 2**31 - 1), jobs=[*hold["jobs"], job.id])
    return holds


def holders(jobs: Iterable[Placed], clones: Collection[str], going: Collection[str], retired_at: int) -> list[Placed]:
    """The started jobs that may name a partition that is to go. Slurm shows only the one that each runs in."""
    return [
        job
        for job in jobs
        if going
        and job.active
        and (job.partitions[0] in going or ((job.partitions[0] in clones or job.mixed) and job.submitted <= retired_at))
    ]
