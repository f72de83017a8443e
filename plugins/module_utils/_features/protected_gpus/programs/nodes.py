"""Reading the nodes from slurmctld."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping

from ...._model.notation import gres_counts, parts_in_use
from ...._programs.queries import table
from .model import GPU, Node
from .shared_gres import SHARED, devices_of

_COLUMNS = (
    *("NodeList", "PartitionName", "Available", "StateComplete", "CPUsState", "Memory", "AllocMem", "Gres"),
    *("GresUsed", "features_act", "Features"),
)
# The states in which a node takes no jobs. powered_down is not among them.
_UNUSABLE = re.compile(r"down(?!\w)(?<!_down)|drain|fail|maint|not_responding|future|inval|unknown|reboot")


def read_nodes(reserved: Collection[str]) -> dict[str, Node]:
    """sinfo does not say which parts of which GPU are in use in every release, so all count as free here."""
    nodes: dict[str, Node] = {}
    for row in table("sinfo", _COLUMNS, "--Node"):
        name = row["NodeList"]
        if name not in nodes:
            nodes[name] = _node(row, name in reserved)
        if row["Available"] in ("up", "drain"):
            nodes[name] = nodes[name]._replace(partitions=nodes[name].partitions | {row["PartitionName"]})
    return nodes


def counted_gres(text: str) -> dict[str, int]:
    """GPUs, also by type, and by its name each other GRES that is not a part of a GPU."""
    return {name: count for name, count in gres_counts(text).items() if _is_counted(name)}


def _is_counted(gres: str) -> bool:
    name, has_type, __ = gres.partition(":")
    return name == GPU or not (has_type or name in SHARED)


def _node(row: Mapping[str, str], in_reservation: bool) -> Node:
    used_cpus, __, __, cpus = map(int, row["CPUsState"].split("/"))  # allocated, idle, other, total
    devices = devices_of(row["Gres"])
    total = {"cpu": cpus, "mem": int(row["Memory"]), **counted_gres(row["Gres"])}
    total.update({device.key: device.parts for device in devices})
    used = Counter({"cpu": used_cpus, "mem": int(row["AllocMem"]), **counted_gres(row["GresUsed"])})
    for kind, __, __ in parts_in_use(row["GresUsed"]):  # a GPU of which a part is in use is not free
        used[GPU] += 1
        used[f"{GPU}:{kind}"] += 1
    return Node(
        name=row["NodeList"],
        total=total,
        free={key: max(count - used[key], 0) for key, count in total.items()},
        partitions=frozenset(),
        features=frozenset(row["features_act"].split(",")),
        usable=not _UNUSABLE.search(row["StateComplete"]),
        reserved=in_reservation and "reserved" in row["StateComplete"],
        devices={device.key: device.type_key for device in devices},
        later_features=frozenset(row["Features"].split(",")),
    )
