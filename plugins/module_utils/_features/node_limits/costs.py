"""Node limits as ordinary objects, and what they cost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from ..._kinds.registry import FIELDS
from ..._limits.admission import Admission
from ..._limits.impact import STRANDED, Impact
from ..._model.cluster import Facts, Placed
from ..._model.errors import Path, Problem, counted, listed
from ..._model.features import ASSOCIATIONS, MOST_LIST, MULTI_NODE, PARTITION_QOS, PER_USER_TOTAL, NodeLimit
from ..._model.generated import generated_name, generated_qos, shared_name
from ..._model.objects import ASSOCIATION, PARTITION, QOS, Key, State, Values
from ..._model.tres import amounts, canonical
from ..._model.values import items
from .routing import Routing

OVER_NODE_LIMIT = "over_node_limit"
_TOTAL = "max_tres_per_user"
# What a partition's QOS means for one job. Its other limits count several jobs, and then do so on each node alone.
_PER_JOB = (
    *("max_wall", "max_tres_per_job", "max_tres_per_node", "max_tres_mins_per_job", "min_tres_per_job"),
    *("min_prio_threshold", "preempt_exempt_time", "limit_factor", "usage_threshold"),
)
_CARRIED = (*_PER_JOB, *(name for name in FIELDS[QOS] if name.startswith(("grp_", "max_")) and name not in _PER_JOB))

Members = Mapping[str, Sequence[str]]  # partition: its nodes


class Cost(NamedTuple):
    name: str  # under which an entry can accept it; empty for a mere warning
    entry: NodeLimit
    message: str


def _own_qos(state: State, partition: str) -> Values:
    return state.get(Key(QOS, state.get(Key(PARTITION, partition), {}).get("qos", "")), {})


def _copyable(qos: Values) -> Values:
    """Under the flag Relative, amounts of TRES are percentages of the partition, which mean nothing on one node."""
    if "Relative" not in items(qos.get("flags", "")):
        return qos
    return {name: value for name, value in qos.items() if "_tres" not in name}


def node_objects(
    entries: Sequence[NodeLimit], members: Members, state: State, problems: list[Problem]
) -> dict[Key, tuple[dict[str, str], Path]]:
    """One QOS for each node. It also has what all shared partitions on that node get from their own QOS."""
    first: dict[str, NodeLimit] = {}
    shared: defaultdict[str, list[Values]] = defaultdict(list)
    clashes: defaultdict[Path, set[str]] = defaultdict(set)
    for entry in entries:
        for partition in entry.partitions:
            for node in members[partition]:
                shared[node].append(_copyable(_own_qos(state, partition)))
                if first.setdefault(node, entry).tres != entry.tres:
                    clashes[entry.path].add(node)
    for path, nodes in clashes.items():
        message = (
            f"an earlier entry gives {listed(sorted(nodes))} another limit. A node has one counter, so use one limit."
        )
        problems.append(Problem((*path, _TOTAL), message))
    objects = {}
    for node, entry in first.items():
        own, *others = shared[node]
        values = {
            name: own[name] for name in _CARRIED if name in own and all(one.get(name) == own[name] for one in others)
        }
        total = amounts(values.get(_TOTAL, ""))
        values[_TOTAL] = canonical(
            {**total, **{tres: min(most, total.get(tres, most)) for tres, most in entry.tres.items()}}
        )
        objects[Key(QOS, generated_qos(node))] = {**values, "flags": "DenyOnLimit"}, entry.path
    return objects


class Costs:
    def __init__(self, state: State, facts: Facts, members: Members, routing: Routing) -> None:
        self._state, self._members, self._routing = state, members, routing
        self._admission = Admission(state, facts)

    def of_policy(self, entry: NodeLimit) -> Iterator[Cost]:
        for partition in filter(self._members.get, entry.partitions):
            yield from self._too_many(entry, partition)
            yield from self._lost_limits(entry, partition)
            exempt = [pair.replace(" ", " in ", 1) for pair in self._routing.routes[partition].exempt]
            if exempt:
                yield Cost(
                    ASSOCIATIONS,
                    entry,
                    f"{listed(exempt)}: an association on partition {partition} does not hold for the generated ones. "
                    "Such users' jobs would have to stay in the shared partition, without the node limit.",
                )
        yield from self._job_qos(entry)
        yield from self._ways_around(entry)

    def _too_many(self, entry: NodeLimit, partition: str) -> Iterator[Cost]:
        nodes = self._members[partition]
        length = sum(len(generated_name(partition, node)) + 1 for node in nodes) - 1
        if length > MOST_LIST:
            share = f"about {len(nodes) * MOST_LIST // length} of the {len(nodes)} nodes of {partition}"
            yield Cost("", entry, f"Slurm limits a job's list of partitions, so each job or array can use {share}.")

    def _lost_limits(self, entry: NodeLimit, partition: str) -> Iterator[Cost]:
        own, nodes = _own_qos(self._state, partition), self._members[partition]
        kept = [self._state[Key(QOS, generated_qos(node))] for node in nodes]
        lost = [
            name
            for name in _CARRIED
            if name in own and (name not in _PER_JOB or any(values.get(name) != own[name] for values in kept))
        ]
        if lost:
            qos = self._state[Key(PARTITION, partition)]["qos"]
            relative = "" if _copyable(own) == own else " Limits on TRES cannot be kept from a QOS that is Relative."
            yield Cost(
                PARTITION_QOS,
                entry,
                f"Partition {partition} would lose {listed(lost)} of its QOS {qos}. A limit on one job is kept if all "
                "shared partitions on the node have the same; a limit on several jobs would hold on each node alone."
                f"{relative}",
            )

    def _users_of(self, qos: str, partitions: Collection[str]) -> list[str]:
        admission = self._admission
        return sorted(
            {
                key.user
                for key, access in admission.access.items()
                if key.kind == ASSOCIATION and not key.partition and key.user != "root" and qos in access.allowed
                if any(not admission.closed(key, partition, qos) for partition in partitions)
            }
        )

    def _job_qos(self, entry: NodeLimit) -> Iterator[Cost]:
        for key, values in self._state.items():
            if key.kind != QOS:
                continue
            both = sorted(amounts(values.get(_TOTAL, "")).keys() & entry.tres.keys())
            over = "OverPartQOS" in items(values.get("flags", ""))
            # Where the shared partition's own QOS replaces the total, it is not in force now either.
            places = [
                name
                for name in entry.partitions
                if set(both) - amounts(_own_qos(self._state, name).get(_TOTAL, "")).keys()
            ]
            users = self._users_of(key.name, entry.partitions if over else places) if over or places else []
            if users and over:
                beats = "beats the node limit" if both else "would beat the node limit, if it had one for the same TRES"
                yield Cost("", entry, f"{key} has OverPartQOS, so its {_TOTAL} {beats}. {listed(users)} may use it.")
            elif users:
                yield Cost(
                    PER_USER_TOTAL,
                    entry,
                    f"In {listed(places)}, the node limit would replace {_TOTAL} of {key} for {listed(both)}, so "
                    f"{listed(users)} could hold more in all. The grp_tres of their associations would keep a total.",
                )

    def _ways_around(self, entry: NodeLimit) -> Iterator[Cost]:
        nodes = {node for partition in entry.partitions for node in self._members[partition]}
        others = [name for name, own in self._members.items() if name not in self._routing.routes and nodes & set(own)]
        if others:
            message = f"Jobs in {listed(others)} run on the same nodes, and do not count. Name those partitions too."
            yield Cost("", entry, message)
        for tres in entry.tres:
            if ":" in tres:
                yield Cost("", entry, f"Slurm does not hold a job that names no type to a limit on {tres}.")

    def of_switching_on(self, entry: NodeLimit, partitions: Collection[str], jobs: Sequence[Placed]) -> Iterator[Cost]:
        wide = [
            job
            for job in jobs
            if (job.active or job.pending)
            and job.tres.get("node", 1) > 1
            and not set(job.partitions).isdisjoint(partitions)
        ]
        where = listed(partitions)
        if entry.allows_multi_node:
            yield Cost("", entry, f"Jobs of several nodes in {where} do not count towards the limit.")
        else:
            message = f"New jobs of several nodes are rejected in {where}, unless multi_node is unlimited."
            if wide:
                users, ids = listed(sorted({job.user for job in wide})), listed(job.id for job in wide)
                message += f" {users} would be locked out: they have such jobs ({ids})."
            yield Cost(MULTI_NODE if wide else "", entry, message)


def stranded_jobs(routing: Routing, before: State, after: State, jobs: Sequence[Placed]) -> Iterator[Impact]:
    """The pending jobs that were routed under a higher limit, and fit none of their nodes any more."""

    def fits(job: Placed, partition: str, state: State) -> bool:
        shared = shared_name(partition)
        if shared == partition or shared not in routing.routes:
            return True
        qos = state.get(Key(QOS, generated_qos(partition.rpartition("@")[2])), {})
        return all(job.tres.get(tres, 0) <= most for tres, most in amounts(qos.get(_TOTAL, "")).items())

    found = [
        job
        for job in jobs
        if job.pending
        and not any(fits(job, partition, after) for partition in job.partitions)
        and any(fits(job, partition, before) for partition in job.partitions)
    ]
    if found:
        named = listed(f"{job.id} of {job.user}" for job in found)
        message = (
            f"{counted(len(found), 'pending job')} ({named}) would never start: the node limit is below the request."
        )
        yield Impact(STRANDED, message, [job.id for job in found], sorted({job.user for job in found}))


def old_jobs(routing: Routing, jobs: Sequence[Placed]) -> Iterator[Impact]:
    """The users who could exceed a limit, since jobs that started without it do not count."""
    by_user: defaultdict[str, list[tuple[Placed, str]]] = defaultdict(list)
    for job, node in routing.uncounted(jobs):
        by_user[job.user].append((job, node))
    for user, pairs in sorted(by_user.items()):
        ids, ends = sorted({job.id for job, __ in pairs}), [job.end for job, __ in pairs]
        until = f"{datetime.fromtimestamp(max(ends)):%Y-%m-%dT%H:%M:%S} at the latest" if all(ends) else "no time limit"
        could = "is kept off" if user in routing.holds else "could exceed the limit on"
        offer = "" if user in routing.holds else " With hold_back, their new jobs stay off those nodes until then."
        yield Impact(
            OVER_NODE_LIMIT,
            f"{user} {could} {listed(sorted({node for __, node in pairs}))} until the end of "
            f"{counted(len(ids), 'job')} that started without it ({listed(ids)}; {until}).{offer}",
            ids,
            [user],
        )
