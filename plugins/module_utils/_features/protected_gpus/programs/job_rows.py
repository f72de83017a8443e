"""What one of squeue's rows says about a job."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from ...._model.notation import NOTHING, UNITS, hosts
from ...._model.releases import SQUEUE_HAS_EXCLUSIVE_COLUMN
from .model import GPU, Pending, Place, Resources, per_node
from .nodes import counted_gres
from .shared_gres import TYPE_PATTERN, part_asked

Row = Mapping[str, str]

_ASKED = ("tres-per-job", "tres-per-node", "tres-per-socket", "tres-per-task")
_COLUMNS = (
    *("JobID", "JobArrayID", "HetJobID", "UserName", "QOS", "State", "Reason", "PriorityLong", "SubmitTime"),
    *("StartTime", "EndTime", "PreemptTime", "Partition", "NodeList", "ReqNodes", "Reservation", "Feature"),
    *("OverSubscribe", "NumNodes", "MinMemory", "Dependency", "EligibleTime", "tres-alloc", *_ASKED),
)
_TRES = re.compile(r"(?:^|,)(?:gres/)?(cpu|mem|gpu(?::[^=,]+)?)=([0-9.]+)([KMGTP]?)")
_GPU_TYPE = re.compile(rf"\bgpu:({TYPE_PATTERN})")


def columns_of(release: tuple[int, int]) -> tuple[str, ...]:
    return (*_COLUMNS, "Exclusive") if SQUEUE_HAS_EXCLUSIVE_COLUMN.holds_on(release) else _COLUMNS


def job_id(row: Row) -> str:
    """An array's own id is also that of one task, and would change them all."""
    return row["JobArrayID"] if "_" in row["JobArrayID"] else row["JobID"]


def time_in(row: Row, column: str) -> int:
    return int(row[column]) if row[column].isdecimal() else 0


def is_held(row: Row) -> bool:
    return row["PriorityLong"] == "0"


def is_routed(row: Row) -> bool:
    """Whether it names a generated partition, so that a node limit holds for it."""
    return "@" in row["Partition"]


def exclusiveness(row: Row) -> str:
    """NODE, USER, or another word. OverSubscribe=NO means NODE only before 26.05, where ordinary jobs show it."""
    if "Exclusive" in row:
        return row["Exclusive"]
    return "NODE" if row["OverSubscribe"] == "NO" else row["OverSubscribe"]


def _request(row: Row) -> str:
    return ",".join(row[name] for name in _ASKED)


def part_of(row: Row) -> tuple[str, int] | None:
    """Shared GRES are seldom in AccountingStorageTRES, so only the request shows them."""
    return part_asked(_request(row))


@lru_cache(maxsize=4096)
def _resources(tres: str) -> Resources:
    counts = {}
    for name, number, unit in _TRES.findall(tres):
        amount = float(number) * UNITS[unit]
        if name == "mem" and unit:  # it is counted in MB
            amount /= UNITS["M"]
        counts[name] = round(amount)
    return counts


def totals_of(row: Row) -> dict[str, int]:
    """CPUs, memory and GPUs. Slurm counts a type only if AccountingStorageTRES has it. Otherwise the request tells."""
    counts = dict(_resources(row["tres-alloc"]))
    types = set(_GPU_TYPE.findall(_request(row)))
    if len(types) == 1 and GPU in counts:
        counts.setdefault(f"{GPU}:{types.pop()}", counts[GPU])
    return counts


@lru_cache(maxsize=4096)
def other_gres(tres_per_node: str) -> Resources:
    """What a job has asked for on each node beside GPUs, such as scratch space."""
    counts = counted_gres(re.sub(r"(^|,)gres[:/]", r"\1", tres_per_node))
    return {name: count for name, count in counts.items() if count and name.partition(":")[0] != GPU}


def pending(row: Row, now: int, excluded: str, blocked: bool, postponed: bool) -> Pending:
    """`excluded` is its --exclude. `postponed` says that its begin time is the balancer's, and not its owner's."""
    totals, part = totals_of(row), part_of(row)
    # Unlike the job's TRES, this column allows for more GPUs than one node has. It can be a range, such as 2-4.
    nodes = max(int(re.split(r"[^0-9]", row["NumNodes"])[0] or 1), 1)
    gpus = totals.get(GPU, nodes if part else 0)
    need = _need(row, totals, nodes)
    whole: tuple[str, ...] = ("cpu", GPU) if exclusiveness(row) == "NODE" else ()
    if "mem" not in need:
        whole += ("mem",)
    begin = time_in(row, "EligibleTime")
    is_dependent = row["Dependency"] not in NOTHING
    is_heterogeneous = row["HetJobID"] not in NOTHING  # Slurm starts such a job by backfill alone
    return Pending(
        id=job_id(row),
        user=row["UserName"],
        qos=row["QOS"],
        priority=int(row["PriorityLong"]),
        gpus=gpus,
        need=need,
        place=_place(row["Partition"], row["ReqNodes"], excluded, row["Feature"], row["Reservation"]),
        nodes=nodes,
        whole=whole,
        deferred=is_dependent or is_heterogeneous or (begin > now and not postponed),
        blocked=blocked,
        counts=not is_held(row) and not is_dependent,
        limited=is_routed(row),
        part=part,
        spreads=nodes > 1 or (gpus > 1 and GPU not in row["tres-per-node"]),
        shares_cpus=_shares_cpus(row),
        postponed_until=begin if postponed and begin > now else 0,
    )


def _need(row: Row, totals: Resources, nodes: int) -> Resources:
    need = {name: per_node(count, nodes) for name, count in totals.items()}
    need.update(other_gres(row["tres-per-node"]))
    if row["MinMemory"] == "0":  # --mem=0 asks for all that a node has
        need.pop("mem", None)
    return need


def _shares_cpus(row: Row) -> bool:
    """OverSubscribe=OK says so only where squeue has the column Exclusive. Before that, ordinary jobs show it."""
    return row["OverSubscribe"] == "YES" or (row["OverSubscribe"] == "OK" and "Exclusive" in row)


@lru_cache(maxsize=4096)
def _place(partitions: str, required: str, excluded: str, constraint: str, reservation: str) -> Place:
    return Place(
        partitions=frozenset(partitions.split(",")),
        required=frozenset(hosts(required)),
        excluded=frozenset(hosts(excluded)),
        constraint="" if constraint in NOTHING else constraint,
        reserved=reservation not in NOTHING,
    )
