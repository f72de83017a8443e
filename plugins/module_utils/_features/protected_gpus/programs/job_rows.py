"""What one of squeue's rows says about a job."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from ...._model.notation import NOTHING, hosts
from ...._model.releases import SQUEUE_HAS_EXCLUSIVE_COLUMN
from .model import GPU, Pending, Place, Resources
from .nodes import counted_gres
from .shared_gres import part_asked

Row = Mapping[str, str]

_ASKED = ("tres-per-job", "tres-per-node", "tres-per-socket", "tres-per-task")
_COLUMNS = (
    *("JobID", "JobArrayID", "HetJobID", "UserName", "QOS", "State", "Reason", "PriorityLong", "SubmitTime"),
    *("StartTime", "EndTime", "PreemptTime", "Partition", "NodeList", "ReqNodes", "Reservation", "Feature"),
    *("OverSubscribe", "NumNodes", "MinMemory", "Dependency", "EligibleTime", "tres-alloc", *_ASKED),
)


def columns_of(release: tuple[int, int]) -> tuple[str, ...]:
    return (*_COLUMNS, "Exclusive") if SQUEUE_HAS_EXCLUSIVE_COLUMN.holds_on(release) else _COLUMNS


def job_id(row: Row) -> str:
    """An array's own id is also that of one task, and would change them all."""
    return row["JobArrayID"] if "_" in row["JobArrayID"] else row["JobID"]


def time_in(row: Row, column: str) -> int:
    return int(row[column]) if row[column].isdecimal() else 0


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
    for name, number, unit in re.findall(r"(?:^|,)(?:gres/)?(cpu|mem|gpu(?::[^=,]+)?)=([0-9.]+)([KMGTP]?)", tres):
        power = " KMGTP".index(unit or ("M" if name == "mem" else " ")) - 2 * (name == "mem")
        counts[name] = round(float(number) * 1024**power)
    return counts


def totals_of(row: Row) -> dict[str, int]:
    """CPUs, memory and GPUs. Slurm counts a type only if AccountingStorageTRES has it. Otherwise the request tells."""
    counts = dict(_resources(row["tres-alloc"]))
    types = set(re.findall(r"\bgpu:([^:=,]*[^0-9:=,][^:=,]*|[^:=,]+(?=[:=]))", _request(row)))
    if len(types) == 1 and GPU in counts:
        counts.setdefault(f"{GPU}:{types.pop()}", counts[GPU])
    return counts


@lru_cache(maxsize=4096)
def other_gres(per_node: str) -> Resources:
    """What a job has asked for on each node beside GPUs, such as scratch space."""
    counts = counted_gres(re.sub(r"(^|,)gres[:/]", r"\1", per_node))
    return {name: count for name, count in counts.items() if count and name.partition(":")[0] != GPU}


def pending(row: Row, now: int, excluded: str, blocked: bool, postponed: bool) -> Pending:
    counts, part, dependent = totals_of(row), part_of(row), row["Dependency"] not in NOTHING
    # Unlike the job's TRES, this column allows for more GPUs than one node has.
    nodes = max(int(re.split(r"[^0-9]", row["NumNodes"])[0] or 1), 1)
    need = {name: -(-count // nodes) for name, count in counts.items()}
    need.update(other_gres(row["tres-per-node"]))
    if row["MinMemory"] == "0":
        need.pop("mem", None)
    whole = ("cpu", GPU) if exclusiveness(row) == "NODE" else ()
    gpus, begin = counts.get(GPU, nodes if part else 0), time_in(row, "EligibleTime")
    return Pending(
        id=job_id(row),
        user=row["UserName"],
        qos=row["QOS"],
        priority=int(row["PriorityLong"]),
        gpus=gpus,
        need=need,
        place=_place(row["Partition"], row["ReqNodes"], excluded, row["Feature"], row["Reservation"]),
        nodes=nodes,
        whole=(*whole, *(() if "mem" in need else ("mem",))),
        # Slurm starts a heterogeneous job by backfill alone.
        deferred=dependent or (begin > now and not postponed) or row["HetJobID"] not in NOTHING,
        blocked=blocked,
        counts=row["PriorityLong"] != "0" and not dependent,
        limited="@" in row["Partition"],
        part=part,
        spreads=nodes > 1 or (gpus > 1 and GPU not in row["tres-per-node"]),
        shares_cpus=row["OverSubscribe"] in (("YES", "OK") if "Exclusive" in row else ("YES",)),
        postponed_until=begin if postponed and begin > now else 0,
    )


@lru_cache(maxsize=4096)
def _place(partitions: str, required: str, excluded: str, constraint: str, reservation: str) -> Place:
    lists = frozenset(partitions.split(",")), frozenset(hosts(required)), frozenset(hosts(excluded))
    return Place(*lists, "" if constraint in NOTHING else constraint, reservation not in NOTHING)
