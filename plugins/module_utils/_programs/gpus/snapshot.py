"""Reading a snapshot from slurmctld."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache

from ..host import Trouble, run
from ..notation import NOTHING, gres_counts, hosts
from ..queries import read_allocation, release, table
from .model import GPU, Node, Pending, Place, Resources, Running, Snapshot

_Row = Mapping[str, str]

_ASKED = ("tres-per-job", "tres-per-node", "tres-per-socket", "tres-per-task")
_JOB_COLUMNS = (
    *("JobID", "JobArrayID", "HetJobID", "UserName", "QOS", "State", "Reason", "PriorityLong", "SubmitTime"),
    *("StartTime", "PreemptTime", "Partition", "NodeList", "ReqNodes", "Reservation", "Feature", "OverSubscribe"),
    *("MinMemory", "Dependency", "EligibleTime", "tres-alloc", *_ASKED),
)
_EXCLUSIVE_COLUMN_SINCE = (26, 5)
_NODE_COLUMNS = (
    *("NodeList", "PartitionName", "Available", "StateComplete", "CPUsState", "Memory", "AllocMem", "Gres"),
    *("GresUsed", "features_act"),
)
_STATES = "--states=PENDING,RUNNING,CONFIGURING,SUSPENDED,STOPPED"
_UNUSABLE = re.compile(r"down(?!\w)(?<!_down)|drain|fail|maint|not_responding|future|inval|unknown|reboot")
_WAITS_FOR_ROOM = ("Resources", "ReqNodeNotAvail", "Nodes required", "Nodes_required")
_UNTRIED = ("None", "Priority", "SchedDefer", "Dependency", "BeginTime")  # these say nothing about its limits
_BLOCKED_SECONDS = 120
# A job in several partitions shows the reason of one, so this one may be true of another node.
_AT_NODE_LIMIT = re.compile(r"QOSMax\w+PerUser(Limit)?")
_MOST_DETAILS = 20  # in one cycle


def job_id(row: _Row) -> str:
    """An array's own id is also that of one task, and would change them all."""
    return row["JobArrayID"] if "_" in row["JobArrayID"] else row["JobID"]


@lru_cache(maxsize=4096)
def _resources(tres: str) -> Resources:
    counts = {}
    for name, number, unit in re.findall(r"(?:^|,)(?:gres/)?(cpu|mem|node|gpu(?::[^=,]+)?)=([0-9.]+)([KMGTP]?)", tres):
        power = " KMGTP".index(unit or ("M" if name == "mem" else " ")) - 2 * (name == "mem")
        counts[name] = round(float(number) * 1024**power)
    return counts


def _gpus(gres: str) -> dict[str, int]:
    return {name: count for name, count in gres_counts(gres).items() if name.partition(":")[0] == GPU}


def _with_type(row: _Row) -> dict[str, int]:
    """Slurm counts a type only if AccountingStorageTRES has it. Otherwise the request tells."""
    counts = dict(_resources(row["tres-alloc"]))
    types = set(re.findall(r"\bgpu:([^:=,]*[^0-9:=,][^:=,]*|[^:=,]+(?=[:=]))", ",".join(row[name] for name in _ASKED)))
    if len(types) == 1 and GPU in counts:
        counts.setdefault(f"{GPU}:{types.pop()}", counts[GPU])
    return counts


def _each(counts: Resources, nodes: int) -> dict[str, int]:
    return {name: -(-count // nodes) for name, count in counts.items() if name != "node"}


def read_nodes() -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    for row in table("sinfo", _NODE_COLUMNS, "--Node"):
        name, state = row["NodeList"], row["StateComplete"]
        if name not in nodes:
            used_cpus, __, __, cpus = map(int, row["CPUsState"].split("/"))
            total = {"cpu": cpus, "mem": int(row["Memory"]), **_gpus(row["Gres"])}
            used = {"cpu": used_cpus, "mem": int(row["AllocMem"]), **_gpus(row["GresUsed"])}
            free = {key: max(count - used.get(key, 0), 0) for key, count in total.items()}
            features = frozenset(row["features_act"].split(","))
            nodes[name] = Node(
                name, total, free, frozenset(), features, not _UNUSABLE.search(state), "reserved" in state
            )
        if row["Available"] in ("up", "drain"):
            nodes[name] = nodes[name]._replace(partitions=nodes[name].partitions | {row["PartitionName"]})
    return nodes


class Reader:
    """It remembers what had to be asked job by job, and which jobs Slurm has found to be over a limit."""

    def __init__(self) -> None:
        self._details: dict[tuple[str, str], Mapping[str, Resources]] = {}
        self._blocked: dict[str, tuple[float, int]] = {}  # when it was seen, and how many jobs its owner ran then

    def read(self, qos: str, details: bool = True) -> Snapshot:
        columns = (*_JOB_COLUMNS, "Exclusive") if release() >= _EXCLUSIVE_COLUMN_SINCE else _JOB_COLUMNS
        rows = table("squeue", columns, "--array", _STATES)
        waiting = [row for row in rows if row["State"] == "PENDING"]
        contested = details and any(row["QOS"] == qos and "gres/gpu=" in row["tres-alloc"] for row in waiting)
        nodes = read_nodes()
        started = [row for row in rows if row["State"] != "PENDING"]
        self._learn(started, nodes, qos if contested else "")
        # Slurm 22.05 has this column in the short format only.
        output = run(["squeue", "--local", "-ah", "--states=PENDING", "--format=|%F|%x"]) if contested else ""
        excluded = dict(re.findall(r"^\|([0-9]+)\|([^|]*)", output, re.M))
        waiting.sort(key=lambda row: (row["SubmitTime"], *map(int, re.findall(r"[0-9]+", row["JobArrayID"]))))
        self._note_blocked(waiting, Counter(row["UserName"] for row in started))
        pending = [
            _pending(row, excluded.get(job_id(row).partition("_")[0], "").strip(), job_id(row) in self._blocked)
            for row in waiting
        ]
        return Snapshot(list(nodes.values()), list(self._running(started, nodes)), pending)

    def _note_blocked(self, rows: list[dict[str, str]], running: Mapping[str, int]) -> None:
        """A job counts as blocked until Slurm says otherwise, one of its owner's jobs ends, or some time has passed."""
        now, earlier = time.monotonic(), self._blocked
        self._blocked = {}
        for row in rows:
            job, reason, count = job_id(row), row["Reason"], running.get(row["UserName"], 0)
            if reason in _UNTRIED:
                if job in earlier and now < earlier[job][0] + _BLOCKED_SECONDS and count >= earlier[job][1]:
                    self._blocked[job] = earlier[job]
            elif not (
                reason.startswith(_WAITS_FOR_ROOM) or ("@" in row["Partition"] and _AT_NODE_LIMIT.fullmatch(reason))
            ):
                self._blocked[job] = now, count

    def _learn(self, rows: list[dict[str, str]], nodes: Mapping[str, Node], qos: str) -> None:
        self._details = {key: self._details[key] for row in rows if (key := _run_of(row)) in self._details}
        unclear = (row for row in rows if row["QOS"] == qos and _run_of(row) not in self._details)
        for row in [row for row in unclear if _is_unclear(row, nodes)][-_MOST_DETAILS:]:
            try:
                self._details[_run_of(row)] = read_allocation(row["JobID"]).nodes
            except Trouble:  # it has ended since
                continue

    def _running(self, rows: list[dict[str, str]], nodes: Mapping[str, Node]) -> Iterator[Running]:
        parts: dict[str, list[dict[str, str]]] = {}
        for row in sorted(rows, key=lambda row: int(row["JobID"])):
            parts.setdefault(job_id(row) if row["HetJobID"] in NOTHING else row["HetJobID"], []).append(row)
        for name, (first, *others) in parts.items():
            held: dict[str, Counter[str]] = {}
            for row in (first, *others):
                for node, share in self._shares(row, nodes):
                    held.setdefault(node, Counter()).update(share)
            start, preempted = (
                int(first[key]) if first[key].isdecimal() else 0 for key in ("StartTime", "PreemptTime")
            )
            priority, suspended = int(first["PriorityLong"]), first["State"] == "SUSPENDED"
            yield Running(
                name, first["UserName"], first["QOS"], priority, start, held, _number(name), suspended,
                leaving=preempted >= start > 0,
            )  # fmt: skip

    def _shares(self, row: _Row, nodes: Mapping[str, Node]) -> Iterator[tuple[str, Resources]]:
        names, counts, known = hosts(row["NodeList"]), _with_type(row), self._details.get(_run_of(row), {})
        for index, name in enumerate(names):
            share = {key: (count + index) // len(names) for key, count in counts.items() if key != "node"}
            types = [key for key in nodes[name].total if ":" in key] if name in nodes else []
            if len(types) == 1:
                share[types[0]] = share.get(GPU, 0)
            if name in known:
                gpus = {key: known[name].get(key, 0) for key in (GPU, *types)}
                share = {"cpu": share.get("cpu", 0), "mem": known[name]["mem"], **gpus}
            yield name, share


def _number(name: str) -> int:
    """Tasks start in their order, though the last one has the lowest job id."""
    array, __, task = name.partition("_")
    return int(array) << 32 | int(task or 0)


def _run_of(row: _Row) -> tuple[str, str]:
    return row["JobID"], row["StartTime"]


def _is_unclear(row: _Row, nodes: Mapping[str, Node]) -> bool:
    counts, names = _with_type(row), hosts(row["NodeList"])
    mixed = any(sum(":" in key for key in nodes[name].total) > 1 for name in names if name in nodes)
    typed = sum(count for key, count in counts.items() if ":" in key)
    return GPU in counts and (len(names) > 1 or (mixed and typed != counts[GPU]))


def _is_exclusive(row: _Row) -> bool:
    """Before 26.05, OverSubscribe=NO meant a job that takes whole nodes. Since then, ordinary jobs show that too."""
    if "Exclusive" in row:
        return row["Exclusive"] == "NODE"
    return row["OverSubscribe"] == "NO"


def _pending(row: _Row, excluded: str, blocked: bool) -> Pending:
    counts, dependent = _with_type(row), row["Dependency"] not in NOTHING
    nodes, later = (
        max(counts.get("node", 1), 1),
        row["EligibleTime"].isdecimal() and int(row["EligibleTime"]) > time.time(),
    )
    whole = ("cpu", GPU) if _is_exclusive(row) else ()
    need = _each(counts, nodes)
    if row["MinMemory"] == "0":
        need.pop("mem", None)
    return Pending(
        id=job_id(row),
        user=row["UserName"],
        qos=row["QOS"],
        priority=int(row["PriorityLong"]),
        gpus=counts.get(GPU, 0),
        need=need,
        place=_place(row["Partition"], row["ReqNodes"], excluded, row["Feature"], row["Reservation"]),
        nodes=nodes,
        whole=(*whole, *(() if "mem" in need else ("mem",))),
        deferred=dependent or later or row["HetJobID"] not in NOTHING,  # Slurm starts the last by backfill alone
        blocked=blocked,
        counts=row["PriorityLong"] != "0" and not dependent,
        limited="@" in row["Partition"],
    )


@lru_cache(maxsize=4096)
def _place(partitions: str, required: str, excluded: str, constraint: str, reservation: str) -> Place:
    lists = frozenset(partitions.split(",")), frozenset(hosts(required)), frozenset(hosts(excluded))
    return Place(*lists, "" if constraint in NOTHING else constraint, reservation not in NOTHING)
