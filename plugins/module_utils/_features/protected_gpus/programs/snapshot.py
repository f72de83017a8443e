"""Reading a snapshot from slurmctld."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from ...._model.notation import NOTHING, hosts
from ...._programs.host import Trouble, run
from ...._programs.queries import Allocation, read_allocation, release, table
from .job_rows import Row, columns_of, exclusiveness, job_id, other_gres, part_of, pending, time_in, totals_of
from .memory import Memory
from .model import GPU, OWNED, Node, Resources, Running, Snapshot
from .nodes import read_nodes

_STATES = "--states=PENDING,RUNNING,CONFIGURING,SUSPENDED,STOPPED"
_WAITS_FOR_ROOM = ("Resources", "ReqNodeNotAvail", "Nodes required", "Nodes_required")
_UNTRIED = ("None", "Priority", "SchedDefer", "Dependency", "BeginTime")  # these say nothing about its limits
_BLOCKED_SECONDS = 120
# A job in several partitions shows the reason of one, so this one may be true of another node.
_AT_NODE_LIMIT = re.compile(r"QOSMax\w+PerUser(Limit)?")


class Reader:
    """It remembers what had to be asked job by job, and which jobs Slurm has found to be over a limit."""

    def __init__(self, most_details: int) -> None:
        """One read asks about at most `most_details` jobs singly. With none, it is good for priorities alone."""
        self._most_details = most_details
        self._details: dict[tuple[str, str], Allocation] = {}
        self._blocked: dict[str, tuple[float, int]] = {}  # when it was seen, and how many jobs its owner ran then

    def read(self, qos: str, memory: Memory, reserved: Collection[str] = ()) -> Snapshot:
        rows = table("squeue", columns_of(release()), "--array", _STATES)
        nodes, now = read_nodes(reserved), int(time.time())
        waiting = [row for row in rows if row["State"] == "PENDING"]
        started = [row for row in rows if row["State"] != "PENDING"]
        self._learn(started, nodes, qos)
        contested = any(row["QOS"] == qos and ("gres/gpu=" in row["tres-alloc"] or part_of(row)) for row in waiting)
        excluded = _excluded_nodes() if contested and self._most_details else {}
        waiting.sort(key=lambda row: (row["SubmitTime"], *map(int, re.findall(r"[0-9]+", row["JobArrayID"]))))
        self._note_blocked(waiting, Counter(row["UserName"] for row in started))
        jobs = []
        for row in waiting:
            name = job_id(row)
            submission = name.partition("_")[0]
            postponed = (submission, time_in(row, "EligibleTime")) in memory.postponed
            jobs.append(pending(row, now, excluded.get(submission, "").strip(), name in self._blocked, postponed))
        running = list(self._running(started, nodes))
        return Snapshot(_with_holdings(nodes, running), running, jobs, now=now, waits=memory.waits)

    def _note_blocked(self, rows: Sequence[Row], running: Mapping[str, int]) -> None:
        """A job counts as blocked until Slurm says otherwise, one of its owner's jobs ends, or some time has passed."""
        now, earlier = time.monotonic(), self._blocked
        self._blocked = {}
        for row in rows:
            job, count = job_id(row), running.get(row["UserName"], 0)
            if row["Reason"] in _UNTRIED:
                if job in earlier and now < earlier[job][0] + _BLOCKED_SECONDS and count >= earlier[job][1]:
                    self._blocked[job] = earlier[job]
            elif row["PriorityLong"] != "0" and not _waits_for_room(row):  # a hold is over as soon as it is released
                self._blocked[job] = now, count

    def _learn(self, rows: Sequence[Row], nodes: Mapping[str, Node], qos: str) -> None:
        self._details = {key: self._details[key] for row in rows if (key := _run_of(row)) in self._details}
        unknown = (row for row in reversed(rows) if _run_of(row) not in self._details)
        unclear = [row for row in unknown if part_of(row) or (row["QOS"] == qos and _is_unclear(row, nodes))]
        for row in unclear[: self._most_details]:
            try:
                self._details[_run_of(row)] = read_allocation(row["JobID"])
            except Trouble:  # it has ended since
                continue

    def _running(self, rows: Sequence[Row], nodes: Mapping[str, Node]) -> Iterator[Running]:
        parts: dict[str, list[Row]] = {}
        for row in sorted(rows, key=lambda row: int(row["JobID"])):
            parts.setdefault(job_id(row) if row["HetJobID"] in NOTHING else row["HetJobID"], []).append(row)
        for name, (first, *others) in parts.items():
            held: dict[str, Counter[str]] = {}
            for row in (first, *others):
                for node, share in self._shares(row, nodes):
                    held.setdefault(node, Counter()).update(share)
            start = time_in(first, "StartTime")
            yield Running(
                id=name,
                user=first["UserName"],
                qos=first["QOS"],
                priority=int(first["PriorityLong"]),
                start=start,
                held=held,
                number=_number(name),
                suspended=first["State"] == "SUSPENDED",
                leaving=time_in(first, "PreemptTime") >= start > 0,
                devices=frozenset((node, key) for node, share in held.items() for key in share if "@" in key),
                end=time_in(first, "EndTime"),
            )

    def _shares(self, row: Row, nodes: Mapping[str, Node]) -> Iterator[tuple[str, Resources]]:
        names, counts, known = hosts(row["NodeList"]), totals_of(row), self._details.get(_run_of(row))
        for index, name in enumerate(names):
            node = nodes.get(name) or Node(name, {}, {}, frozenset())
            share = {key: (count + index) // len(names) for key, count in counts.items()}
            types = _types(node)
            if len(types) == 1:
                share[types[0]] = share.get(GPU, 0)
            if known and name in known.nodes:
                gpus = {key: known.nodes[name].get(key, 0) for key in (GPU, *types)}
                share = {"cpu": share.get("cpu", 0), "mem": known.nodes[name]["mem"], **gpus}
                for device in node.devices:
                    if parts := known.nodes[name].get(device[device.index("@") :]):
                        share[device] = parts
            share.update(other_gres(row["tres-per-node"]))
            if exclusiveness(row) == "NODE":  # it gets every GRES of the node
                share.update({key: count for key, count in node.total.items() if key not in share and ":" not in key})
            elif exclusiveness(row) == "USER":
                share[OWNED] = 1
            yield name, share


def _excluded_nodes() -> dict[str, str]:
    """By job or array. Slurm 22.05 has this column in the short format only."""
    output = run(["squeue", "--local", "-ah", "--states=PENDING", "--format=|%F|%x"])
    return dict(re.findall(r"^\|([0-9]+)\|([^|]*)", output, re.M))


def _waits_for_room(row: Row) -> bool:
    if row["Reason"] == "Reservation":
        return row["Reservation"] in NOTHING  # otherwise its own has not begun
    at_node_limit = "@" in row["Partition"] and _AT_NODE_LIMIT.fullmatch(row["Reason"])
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


def _run_of(row: Row) -> tuple[str, str]:
    return row["JobID"], row["StartTime"]


def _types(node: Node) -> list[str]:
    return [key for key in node.total if key.startswith(f"{GPU}:")]


def _is_unclear(row: Row, nodes: Mapping[str, Node]) -> bool:
    counts, names = totals_of(row), hosts(row["NodeList"])
    mixed = any(len(_types(nodes[name])) > 1 for name in names if name in nodes)
    typed = sum(count for key, count in counts.items() if ":" in key)
    return GPU in counts and (len(names) > 1 or (mixed and typed != counts[GPU]))
