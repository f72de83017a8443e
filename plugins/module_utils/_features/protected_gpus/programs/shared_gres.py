"""Shards and MPS: GRES that are parts of a GPU. A GPU of which any part is in use is of no use to a whole-GPU job."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...._model.notation import gres_counts
from .model import GPU

SHARED = ("shard", "mps")
# The type in a request such as gpu:a100:2. It may be all digits, as in gpu:2080:1, but only if a count follows.
TYPE_PATTERN = r"[^:=,]*[^0-9:=,][^:=,]*|[^:=,]+(?=[:=])"
_ASKED = re.compile(rf"(?:^|,)gres[:/](shard|mps)(?::({TYPE_PATTERN}))?(?:[:=]([0-9]+))?(?=,|$)")


class Device(NamedTuple):
    """A GPU that can be shared."""

    key: str  # such as shard:a100@0, with its index on the node
    type_key: str  # such as gpu:a100; empty if it has no type
    parts: int


def devices_of(gres: str) -> list[Device]:
    """From a node's GRES. Slurm divides the parts evenly among the GPUs of their type."""
    counts = gres_counts(gres)
    devices: list[Device] = []
    for name in SHARED:
        parts_by_type = {key.partition(":")[2]: count for key, count in counts.items() if key.startswith(f"{name}:")}
        if not parts_by_type:
            parts_by_type = {"": counts.get(name, 0)}
        for kind, parts in parts_by_type.items():
            type_key = f"{GPU}:{kind}" if f"{GPU}:{kind}" in counts else ""
            gpus = counts.get(type_key or GPU, 0) if parts else 0
            for __ in range(gpus):
                devices.append(Device(f"{name}:{kind}@{len(devices)}", type_key, parts // gpus))
    return devices


def part_asked(request: str) -> tuple[str, int] | None:
    """From a request such as gres/shard:a100:2, how the keys of the fitting GPUs start, and the count."""
    match = _ASKED.search(request)
    if not match or match[3] == "0":
        return None
    name, kind, count = match.groups()
    prefix = f"{name}:{kind}@" if kind else f"{name}:"
    return prefix, int(count or 1)
