"""Why an entitled job waits although GPUs are idle or unprotected: the jobs that hold what else it needs."""

from __future__ import annotations

from collections.abc import Sequence

from .model import GPU, Pending
from .paper_node import PaperNode
from .placement import Room

_WORDS = {"cpu": "CPUs", "mem": "memory"}
_MOST_NODES = 3
_MOST_JOBS = 5


def obstacles(jobs: Sequence[Pending], room: Room) -> dict[str, str]:
    """A sentence for each job that has such obstacles."""
    nodes = [node for node in room.nodes.values() if node.within_reach[GPU] > 0 and node.staying]
    places = {job.place for job in jobs}
    admitting = {place: [node for node in nodes if node.admits(place)] for place in places}
    by_shape: dict[tuple[object, ...], str] = {}
    found = {}
    for job in jobs:
        shape = room.shape_of(job)
        if shape not in by_shape:
            by_shape[shape] = _sentence(job, admitting[job.place], room)
        if by_shape[shape]:
            found[job.id] = by_shape[shape]
    return found


def _sentence(job: Pending, nodes: Sequence[PaperNode], room: Room) -> str:
    gpus = job.need.get(GPU, 1)
    clauses = []
    for node in nodes:
        if node.within_reach[GPU] < gpus or not job.may_use(node.name):
            continue
        clause = _clause(node, _lacking(job, node, room))
        if clause:
            clauses.append(clause)
        if len(clauses) == _MOST_NODES:
            break
    return "; ".join(clauses)


def _lacking(job: Pending, node: PaperNode, room: Room) -> list[str]:
    """The fewest resources that are out of a job's reach on a node. Empty too if the node is too small for it."""
    needs = [node.need_of(form) for form in room.forms(job)]
    by_form = [node.lacks(need, node.within_reach) for need in needs if node.fits(need, node.total)]
    return min(by_form, key=len, default=[])


def _clause(node: PaperNode, lacking: Sequence[str]) -> str:
    lacks_gpus = any(resource == GPU or ":" in resource for resource in lacking)  # of a type, or parts of one
    if not lacking or lacks_gpus:
        return ""
    holders = [job for job in node.staying if any(map(job.held[node.name].get, lacking))]
    if not holders:
        return ""
    holders.sort(key=lambda job: [-job.held[node.name].get(resource, 0) for resource in lacking])
    named = ", ".join(f"job {job.id} of {job.user}" for job in holders[:_MOST_JOBS])
    if len(holders) > _MOST_JOBS:
        named += f" and {len(holders) - _MOST_JOBS} smaller ones"
    resources = " and ".join(_WORDS.get(resource, resource) for resource in lacking)
    return f"{node.name} has the GPUs, but not the {resources}, held by {named}"
