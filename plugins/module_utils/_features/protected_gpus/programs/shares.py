"""Each user's allowance, and which of their running jobs it protects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from .model import EQUAL, GPU, Policy, Running, Snapshot


class Share(NamedTuple):
    allowance: int
    held: int  # GPUs, under any QOS
    unprotected: tuple[Running, ...]  # the shortest-running first
    exposed: int  # the GPUs that only those jobs occupy


def shares_of(snapshot: Snapshot, policy: Policy) -> Mapping[str, Share]:
    jobs: defaultdict[str, list[Running]] = defaultdict(list)
    for job in snapshot.running:
        if job.gpus and not job.leaving:
            jobs[job.user].append(job)
    waiting = [job for job in snapshot.pending if job.gpus and job.qos == policy.qos]
    active = {*jobs, *(job.user for job in waiting if job.counts)}
    default = _equal_share(snapshot, policy, active) if policy.default == EQUAL else int(policy.default)
    shares = {}
    for user in {*jobs, *(job.user for job in waiting)}:
        shares[user] = _share(jobs[user], policy.users.get(user, default), policy.qos)
    return shares


def _share(jobs: list[Running], allowance: int, qos: str) -> Share:
    held, exposed, unprotected = 0, 0, []
    devices: set[tuple[str, str]] = set()
    # What runs under another QOS cannot be preempted, so it uses up the allowance first.
    for job in sorted(jobs, key=lambda job: (job.qos == qos, job.start, job.number)):
        more = job.gpus - len(job.devices & devices)  # a GPU that several of the user's jobs share counts once
        devices |= job.devices
        held += more
        if held > allowance and job.qos == qos and not job.suspended:
            unprotected.append(job)
            exposed += more
    return Share(allowance, held, tuple(reversed(unprotected)), exposed)


def _equal_share(snapshot: Snapshot, policy: Policy, active: set[str]) -> int:
    """What the users with a value of their own leave, rounded down, but at least one."""
    total = sum(node.total.get(GPU, 0) for node in snapshot.nodes)
    out_of_use = sum(node.free.get(GPU, 0) for node in snapshot.nodes if not node.usable)
    set_apart = sum(policy.users[user] for user in active if user in policy.users)
    sharers = max(len(active.difference(policy.users)), 1)
    return max((total - out_of_use - set_apart) // sharers, 1)
