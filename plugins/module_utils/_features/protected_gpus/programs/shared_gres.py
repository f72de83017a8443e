"""Shards and MPS: GRES that are parts of a GPU. A GPU of which any part is in use is of no use to a whole-GPU job."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...._model.notation import gres_counts
from .model import GPU

SHARED = ("shard", "mps")
_ASKED = re.compile(
    r"(?:^|,)gres[:/](shard|mps)(?::([^:=,]*[^0-9:=,][^:=,]*|[^:=,]+(?=[:=])))?(?:[:=]([0-9]+))?(?=,|$)"
)


def devices_of(gres: str) -> Iterator[tuple[str, str, int]]:
    """From a node's GRES, for each GPU that can be shared: its key, the key of its type, and how many parts it has."""
    counts, index = gres_counts(gres), 0
    for name in SHARED:
        typed = {key.partition(":")[2]: count for key, count in counts.items() if key.startswith(f"{name}:")}
        for kind, parts in (typed or {"": counts.get(name, 0)}).items():
            whole = f"{GPU}:{kind}" if f"{GPU}:{kind}" in counts else ""
            gpus = counts.get(whole or GPU, 0) if parts else 0
            for __ in range(gpus):
                yield f"{name}:{kind}@{index}", whole, parts // gpus
                index += 1


def part_asked(request: str) -> tuple[str, int] | None:
    """From a request such as gres/shard:a100:2, how the keys of the fitting GPUs start, and the count."""
    match = _ASKED.search(request)
    if not match or match[3] == "0":
        return None
    name, kind, count = match.groups()
    return f"{name}:{kind}@" if kind else f"{name}:", int(count or 1)
