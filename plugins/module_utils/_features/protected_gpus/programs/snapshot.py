"""Reading a snapshot from slurmctld."""

from __future__ import annotations

import contextlib
import re
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...._model.notation import NOTHING, hosts
from ...._programs.host import Trouble, run
from ...._programs.queries import Allocation, read_allocation, release, table
from .job_rows import (
    Row,
    columns_of,
    exclusiveness,
    is_held,
    is_routed,
    job_id,
    other_gres,
    part_of,
    pending,
    time_in,
    totals_of,
)
from .memory import Memory
from .model import GPU, OWNED, Node, Resources, Running, Snapshot, submission_of
from .nodes import read_nodes

_STARTED = "RUNNING,CONFIGURING,SUSPENDED,STOPPED"
_WAITS_FOR_ROOM = ("Resources", "ReqNodeNotAvail", "Nodes required", "Nodes_required")
_UNTRIED = ("None", "Priority", "SchedDefer", "Dependency", "BeginTime")  # these say nothing about its limits
_BLOCKED_SECONDS = 120
# A job in several partitions shows the reason of one, so this one may be true of another node.
_AT_NODE_LIMIT = re.compile(r"QOSMax\w+PerUser(Limit)?")

_Run = tuple[str, str]  # a job's id and its start time, since a requeued job keeps its id


class _Blocked(NamedTuple):
    """When Slurm was last seen to find a job over a limit."""

    seen: float
    owners_jobs: int  # how many jobs its owner ran then


class Reader:
    """It remembers what had to be asked job by job, and which jobs Slurm has found to be over a limit."""

    def __init__(self, most_details: int) -> None:
        """One read asks about at most `most_details` jobs singly. With none, it is good for priorities alone."""
        self._most_details = most_details
        self._details: dict[_Run, Allocation] = {}
        self._blocked: dict[str, _Blocked] = {}

    def read(self, qos: str, memory: Memory, reserved: Collection[str] = ()) -> Snapshot:
        rows = table("squeue", columns_of(release()), "--array", f"--states=PENDING,{_STARTED}")
        nodes = read_nodes(reserved)
        now = int(time.time())
        waiting = sorted((row for row in rows if row["State"] == "PENDING"), key=_oldest_first)
        started = [row for row in rows if row["State"] != "PENDING"]
        self._ask_for_details(started, nodes, qos)
        excluded: Mapping[str, str] = {}
        if self._most_details and any(row["QOS"] == qos and _asks_for_gpus(row) for row in waiting):
            excluded = _excluded_nodes()
        self._note_blocked(waiting, Counter(row["UserName"] for row in started))
        jobs = []
        for row in waiting:
            name = job_id(row)
            submission = submission_of(name)
            postponed = (submission, time_in(row, "EligibleTime")) in memory.postponed
            jobs.append(pending(row, now, excluded.get(submission, ""), name in self._blocked, postponed))
        running = [self._running(name, components, nodes) for name, components in _by_job(started).items()]
        return Snapshot(_with_holdings(nodes, running), running, jobs, now=now, waits=memory.waits)

    def _note_blocked(self, rows: Sequence[Row], jobs_by_user: Mapping[str, int]) -> None:
        """A job counts as blocked until Slurm says otherwise, one of its owner's jobs ends, or some time has passed."""
        now = time.monotonic()
        blocked = {}
        for row in rows:
            job, owners_jobs = job_id(row), jobs_by_user.get(row["UserName"], 0)
            if row["Reason"] in _UNTRIED:
                earlier = self._blocked.get(job)
                if earlier and now < earlier.seen + _BLOCKED_SECONDS and owners_jobs >= earlier.owners_jobs:
                    blocked[job] = earlier
            elif not is_held(row) and not _waits_for_room(row):  # a hold is over as soon as it is released
                blocked[job] = _Blocked(now, owners_jobs)
        self._blocked = blocked

    def _ask_for_details(self, rows: Sequence[Row], nodes: Mapping[str, Node], qos: str) -> None:
        """Of the started jobs whose row does not tell which GPUs they hold. Those that have ended are forgotten."""
        self._details = {key: self._details[key] for key in map(_run_of, rows) if key in self._details}
        unknown = (row for row in reversed(rows) if _run_of(row) not in self._details)
        unclear = [row for row in unknown if part_of(row) or (row["QOS"] == qos and _is_unclear(row, nodes))]
        for row in unclear[: self._most_details]:
            with contextlib.suppress(Trouble):  # it has ended since
                self._details[_run_of(row)] = read_allocation(row["JobID"])

    def _running(self, name: str, components: Sequence[Row], nodes: Mapping[str, Node]) -> Running:
        held: dict[str, Counter[str]] = {}
        for row in components:
            for node, resources in _holdings(row, nodes, self._details.get(_run_of(row))):
                held.setdefault(node, Counter()).update(resources)
        first = components[0]
        return Running(
            id=name,
            user=first["UserName"],
            qos=first["QOS"],
            priority=int(first["PriorityLong"]),
            start=time_in(first, "StartTime"),
            held=held,
            number=_number(name),
            suspended=first["State"] == "SUSPENDED",
            leaving=_is_leaving(first),
            devices=frozenset((node, key) for node in held for key in held[node] if "@" in key),
            end=time_in(first, "EndTime"),
        )


def staying_jobs() -> set[str]:
    """The started jobs that have not been preempted, in one message to slurmctld."""
    rows = table("squeue", ["JobID", "JobArrayID", "HetJobID", "StartTime", "PreemptTime"], f"--states={_STARTED}")
    return {name for name, components in _by_job(rows).items() if not _is_leaving(components[0])}


def _is_leaving(row: Row) -> bool:
    return time_in(row, "PreemptTime") >= time_in(row, "StartTime") > 0


def _oldest_first(row: Row) -> tuple[str, list[int]]:
    numbers = re.findall(r"[0-9]+", row["JobArrayID"])  # the id, and a task's index
    return row["SubmitTime"], [int(number) for number in numbers]


def _asks_for_gpus(row: Row) -> bool:
    return "gres/gpu=" in row["tres-alloc"] or part_of(row) is not None


def _by_job(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """A heterogeneous job has a row for each of its components."""
    jobs: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: int(row["JobID"])):
        name = job_id(row) if row["HetJobID"] in NOTHING else row["HetJobID"]
        jobs.setdefault(name, []).append(row)
    return jobs


def _holdings(row: Row, nodes: Mapping[str, Node], details: Allocation | None) -> Iterator[tuple[str, Resources]]:
    """What a started job holds on each of its nodes. Without details, its totals are divided evenly."""
    names, totals = hosts(row["NodeList"]), totals_of(row)
    for index, name in enumerate(names):
        node = nodes.get(name) or Node(name, {}, {}, frozenset())
        held = {key: (count + index) // len(names) for key, count in totals.items()}  # the last nodes get the rest
        types = _gpu_types(node)
        if len(types) == 1:
            held[types[0]] = held.get(GPU, 0)
        if details and name in details.nodes:
            held = {"cpu": held.get("cpu", 0), **_memory_and_gpus(node, details.nodes[name])}
        held.update(other_gres(row["tres-per-node"]))
        if exclusiveness(row) == "NODE":  # it gets every GRES of the node
            held.update({key: count for key, count in node.total.items() if key not in held and ":" not in key})
        elif exclusiveness(row) == "USER":
            held[OWNED] = 1
        yield name, held


def _memory_and_gpus(node: Node, allocated: Mapping[str, int]) -> dict[str, int]:
    """From what an Allocation has for this node."""
    held = {"mem": allocated["mem"]}
    for key in (GPU, *_gpu_types(node)):
        held[key] = allocated.get(key, 0)
    for device in node.devices:
        parts = allocated.get(device[device.index("@") :])
        if parts:
            held[device] = parts
    return held


def _excluded_nodes() -> dict[str, str]:
    """By job or array. Slurm 22.05 has this column in the short format only."""
    output = run(["squeue", "--local", "-ah", "--states=PENDING", "--format=|%F|%x"])
    return {job: nodes.strip() for job, nodes in re.findall(r"^\|([0-9]+)\|([^|]*)", output, re.M)}


def _waits_for_room(row: Row) -> bool:
    if row["Reason"] == "Reservation":
        return row["Reservation"] in NOTHING  # otherwise its own has not begun
    at_node_limit = is_routed(row) and _AT_NODE_LIMIT.fullmatch(row["Reason"])
    return row["Reason"].startswith(_WAITS_FOR_ROOM) or bool(at_node_limit)


def _with_holdings(nodes: Mapping[str, Node], running: Sequence[Running]) -> list[Node]:
    """Take from what is free that which only the jobs show: parts of GPUs, and exclusive use."""
    free = {name: Counter(node.free) for name, node in nodes.items()}
    for job in running:
        for name, held in job.held.items():
            if name in nodes:
                free[name].subtract({key: held[key] for key in held if key == OWNED or key in nodes[name].devices})
    return [node._replace(free=dict(free[name])) for name, node in nodes.items()]


def _number(name: str) -> int:
    """Tasks start in their order, though the last one has the lowest job id."""
    array, __, task = name.partition("_")
    return int(array) << 32 | int(task or 0)


def _run_of(row: Row) -> _Run:
    return row["JobID"], row["StartTime"]


def _gpu_types(node: Node) -> list[str]:
    return [key for key in node.total if key.startswith(f"{GPU}:")]


def _is_unclear(row: Row, nodes: Mapping[str, Node]) -> bool:
    """Whether a started job's totals leave open how many GPUs of each type it holds on each node."""
    totals, names = totals_of(row), hosts(row["NodeList"])
    if GPU not in totals:
        return False
    if len(names) > 1:
        return True
    has_several_types = any(len(_gpu_types(nodes[name])) > 1 for name in names if name in nodes)
    of_known_type = sum(count for key, count in totals.items() if ":" in key)
    return has_several_types and of_known_type != totals[GPU]
