"""Node limits as ordinary objects, and what they cost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from ..._kinds.registry import FIELDS
from ..._limits.effective import Effective, Place
from ..._model.cluster import Facts, Placed
from ..._model.errors import Path, Problem, counted, listed
from ..._model.findings import STRANDED, Impact
from ..._model.generated import generated_name, generated_qos, shared_name
from ..._model.objects import ASSOCIATION, PARTITION, QOS, Key, State, Values
from ..._model.tres import amounts, canonical
from ..._model.values import items
from .routing import MOST_LIST, Routing
from .settings import ASSOCIATIONS, MULTI_NODE, PARTITION_QOS, PER_USER_TOTAL, NodeLimit

OVER_NODE_LIMIT = "over_node_limit"
_TOTAL = "max_tres_per_user"
# What a partition's QOS means for one job. Its other limits count several jobs, and then do so on each node alone.
_PER_JOB = (
    *("max_wall", "max_tres_per_job", "max_tres_per_node", "max_tres_mins_per_job", "min_tres_per_job"),
    *("min_prio_threshold", "preempt_exempt_time", "limit_factor", "usage_threshold"),
)
_OF_SEVERAL_JOBS = [name for name in FIELDS[QOS] if name.startswith(("grp_", "max_")) and name not in _PER_JOB]
_CARRIED = (*_PER_JOB, *_OF_SEVERAL_JOBS)  # from a shared partition's QOS to those of its nodes

Members = Mapping[str, Sequence[str]]  # partition: its nodes


class Cost(NamedTuple):
    """Something that holds now, and would not under an entry of node_limits."""

    name: str  # under which an entry can accept it; empty for a mere warning
    entry: NodeLimit
    message: str


def _own_qos(state: State, partition: str) -> Values:
    """The values of a partition's QOS. There are none if it has no QOS."""
    name = state.get(Key(PARTITION, partition), {}).get("qos", "")
    return state.get(Key(QOS, name), {})


def _per_user(qos: Values) -> Mapping[str, int]:
    return amounts(qos.get(_TOTAL, ""))


def _copyable(qos: Values) -> Values:
    """Under the flag Relative, amounts of TRES are percentages of the partition, which mean nothing on one node."""
    if "Relative" not in items(qos.get("flags", "")):
        return qos
    return {name: value for name, value in qos.items() if "_tres" not in name}


def node_objects(
    entries: Sequence[NodeLimit], members: Members, state: State, problems: list[Problem]
) -> dict[Key, tuple[dict[str, str], Path]]:
    """One QOS for each node. It also has what all shared partitions on that node get from their own QOS."""
    entry_of: dict[str, NodeLimit] = {}  # by node: the first that names it
    shared_qos: defaultdict[str, list[Values]] = defaultdict(list)  # by node
    clashes: defaultdict[Path, set[str]] = defaultdict(set)
    for entry in entries:
        for partition in entry.partitions:
            for node in members[partition]:
                shared_qos[node].append(_copyable(_own_qos(state, partition)))
                if entry_of.setdefault(node, entry).tres != entry.tres:
                    clashes[entry.path].add(node)
    for path, nodes in clashes.items():
        message = (
            f"an earlier entry gives {listed(sorted(nodes))} another limit. A node has one counter, so use one limit."
        )
        problems.append(Problem((*path, _TOTAL), message))
    return {
        Key(QOS, generated_qos(node)): (_node_qos(entry.tres, shared_qos[node]), entry.path)
        for node, entry in entry_of.items()
    }


def _node_qos(limit: Mapping[str, int], shared_qos: Sequence[Values]) -> dict[str, str]:
    """The values on which the QOS of the shared partitions agree, and the node limit wherever that is lower."""
    first, *others = shared_qos
    values = {}
    for name in _CARRIED:
        if name in first and all(other.get(name) == first[name] for other in others):
            values[name] = first[name]
    per_user = dict(_per_user(values))
    for tres, most in limit.items():
        per_user[tres] = min(most, per_user.get(tres, most))
    return {**values, _TOTAL: canonical(per_user), "flags": "DenyOnLimit"}


class Costs:
    def __init__(self, state: State, facts: Facts, members: Members, routing: Routing) -> None:
        self._state, self._members, self._routing = state, members, routing
        self._policy = Effective(state, facts)

    def of_policy(self, entry: NodeLimit) -> Iterator[Cost]:
        """The costs that follow from the policy, whatever is in the queue."""
        for partition in entry.partitions:
            if self._members.get(partition):
                yield from self._too_many_nodes(entry, partition)
                yield from self._lost_limits(entry, partition)
                yield from self._exempt_users(entry, partition)
        for key, values in self._state.items():
            if key.kind == QOS:
                yield from self._of_job_qos(entry, key, values)
        yield from self._ways_around(entry)

    def _exempt_users(self, entry: NodeLimit, partition: str) -> Iterator[Cost]:
        exempt = [pair.replace(" ", " in ", 1) for pair in self._routing.routes[partition].exempt]
        if exempt:
            yield Cost(
                ASSOCIATIONS,
                entry,
                f"{listed(exempt)}: an association on partition {partition} does not hold for the generated ones. "
                "Such users' jobs would have to stay in the shared partition, without the node limit.",
            )

    def _too_many_nodes(self, entry: NodeLimit, partition: str) -> Iterator[Cost]:
        nodes = self._members[partition]
        length = sum(len(generated_name(partition, node)) + 1 for node in nodes) - 1
        if length > MOST_LIST:
            share = f"about {len(nodes) * MOST_LIST // length} of the {len(nodes)} nodes of {partition}"
            yield Cost("", entry, f"Slurm limits a job's list of partitions, so each job or array can use {share}.")

    def _lost_limits(self, entry: NodeLimit, partition: str) -> Iterator[Cost]:
        own = _own_qos(self._state, partition)
        node_qos = [self._state[Key(QOS, generated_qos(node))] for node in self._members[partition]]

        def is_kept(name: str) -> bool:
            return name in _PER_JOB and all(values.get(name) == own[name] for values in node_qos)

        lost = [name for name in _CARRIED if name in own and not is_kept(name)]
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
        """Those who may use a QOS in any of these partitions."""
        users = set()
        for key, access in self._policy.access.items():
            if key.kind != ASSOCIATION or key.partition or key.user == "root" or qos not in access.allowed:
                continue
            if any(not self._policy.closed(Place(key, partition, qos)) for partition in partitions):
                users.add(key.user)
        return sorted(users)

    def _of_job_qos(self, entry: NodeLimit, key: Key, values: Values) -> Iterator[Cost]:
        """Slurm applies one max_tres_per_user for each TRES: the partition's, or with OverPartQOS the job's."""
        in_both = _per_user(values).keys() & entry.tres.keys()
        if "OverPartQOS" in items(values.get("flags", "")):
            users = self._users_of(key.name, entry.partitions)
            beats = "beats the node limit" if in_both else "would beat the node limit, if it had one for the same TRES"
            if users:
                yield Cost("", entry, f"{key} has OverPartQOS, so its {_TOTAL} {beats}. {listed(users)} may use it.")
            return
        # Where the shared partition's own QOS replaces the total, it is not in force now either.
        in_force = [name for name in entry.partitions if in_both - _per_user(_own_qos(self._state, name)).keys()]
        users = self._users_of(key.name, in_force) if in_force else []
        if users:
            yield Cost(
                PER_USER_TOTAL,
                entry,
                f"In {listed(in_force)}, the node limit would replace {_TOTAL} of {key} for {listed(sorted(in_both))}, "
                f"so {listed(users)} could hold more in all. The grp_tres of their associations would keep a total.",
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
        """The costs for the shared partitions that get a limit in this run."""
        where = listed(partitions)
        if entry.allows_multi_node:
            yield Cost("", entry, f"Jobs of several nodes in {where} do not count towards the limit.")
            return
        rejected = f"New jobs of several nodes are rejected in {where}, unless multi_node is unlimited."
        of_several_nodes = [job for job in jobs if (job.active or job.pending) and job.tres.get("node", 1) > 1]
        found = [job for job in of_several_nodes if not set(job.partitions).isdisjoint(partitions)]
        if found:
            users, ids = listed(sorted({job.user for job in found})), listed(job.id for job in found)
            yield Cost(MULTI_NODE, entry, f"{rejected} {users} would be locked out: they have such jobs ({ids}).")
        else:
            yield Cost("", entry, rejected)


def stranded_jobs(routing: Routing, before: State, after: State, jobs: Sequence[Placed]) -> Iterator[Impact]:
    """The pending jobs that were routed under a higher limit, and fit none of their nodes any more."""

    def fits(job: Placed, partition: str, state: State) -> bool:
        shared = shared_name(partition)
        if shared == partition or shared not in routing.routes:
            return True
        qos = state.get(Key(QOS, generated_qos(partition.rpartition("@")[2])), {})
        return all(job.tres.get(tres, 0) <= most for tres, most in _per_user(qos).items())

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
    jobs_of: defaultdict[str, list[Placed]] = defaultdict(list)
    nodes_of: defaultdict[str, set[str]] = defaultdict(set)
    for job, node in routing.uncounted(jobs):
        jobs_of[job.user].append(job)
        nodes_of[job.user].add(node)
    for user in sorted(jobs_of):
        ids = sorted({job.id for job in jobs_of[user]})
        where_and_when = (
            f"{listed(sorted(nodes_of[user]))} until the end of {counted(len(ids), 'job')} that started without it "
            f"({listed(ids)}; {_latest_end(jobs_of[user])})."
        )
        if user in routing.holds:
            message = f"{user} is kept off {where_and_when}"
        else:
            message = (
                f"{user} could exceed the limit on {where_and_when} "
                "With hold_back, their new jobs stay off those nodes until then."
            )
        yield Impact(OVER_NODE_LIMIT, message, ids, [user])


def _latest_end(jobs: Sequence[Placed]) -> str:
    if not all(job.end for job in jobs):
        return "no time limit"
    return f"{datetime.fromtimestamp(max(job.end for job in jobs)):%Y-%m-%dT%H:%M:%S} at the latest"
