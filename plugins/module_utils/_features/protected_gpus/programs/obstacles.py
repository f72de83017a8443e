"""Why an entitled job waits although GPUs are idle or unprotected: the jobs that hold what else it needs."""

from __future__ import annotations

from collections.abc import Sequence

from .model import GPU, Pending
from .paper_node import Site
from .placement import Room

_WORDS = {"cpu": "CPUs", "mem": "memory"}
_MOST_NODES = 3
_MOST_JOBS = 5


def obstacles(jobs: Sequence[Pending], room: Room) -> dict[str, str]:
    """A sentence for each job that has such obstacles."""
    sites = [site for site in room.sites.values() if site.within_reach[GPU] > 0 and site.staying]
    by_shape: dict[tuple[object, ...], str] = {}
    admitting = {place: [site for site in sites if site.admits(place)] for place in {job.place for job in jobs}}
    found = {}
    for job in jobs:
        shape = room.shape_of(job)
        if shape not in by_shape:
            by_shape[shape] = _describe(job, admitting[job.place], room)
        if by_shape[shape]:
            found[job.id] = by_shape[shape]
    return found


def _describe(job: Pending, sites: Sequence[Site], room: Room) -> str:
    clauses, gpus, required = [], job.need.get(GPU, 1), job.place.required
    for site in sites:
        if site.within_reach[GPU] < gpus or (len(required) >= job.nodes and site.node.name not in required):
            continue
        clause = _clause(job, site, room)
        if clause:
            clauses.append(clause)
        if len(clauses) == _MOST_NODES:
            break
    return "; ".join(clauses)


def _clause(job: Pending, site: Site, room: Room) -> str:
    name = site.node.name
    lacking = min(
        (
            site.lacks(need, site.within_reach)
            for need in map(site.need_of, room.forms(job))
            if site.fits(need, site.node.total)
        ),
        key=len,
        default=[],
    )
    if not lacking or any(resource == GPU or ":" in resource for resource in lacking):
        return ""
    holders = [other for other in site.staying if any(other.held[name].get(resource) for resource in lacking)]
    holders.sort(key=lambda other: [-other.held[name].get(resource, 0) for resource in lacking])
    named = ", ".join(f"job {other.id} of {other.user}" for other in holders[:_MOST_JOBS])
    if len(holders) > _MOST_JOBS:
        named += f" and {len(holders) - _MOST_JOBS} smaller ones"
    resources = " and ".join(_WORDS.get(resource, resource) for resource in lacking)
    return f"{name} has the GPUs, but not the {resources}, held by {named}" if holders else ""
