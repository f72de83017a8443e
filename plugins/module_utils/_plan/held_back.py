"""Changes to a QOS that are safe only once the partitions have changed."""

from __future__ import annotations

from collections import Counter

from .._model.objects import PARTITION, QOS, Key, State
from .._model.values import items


def flags_held_back(live: State, target: State) -> list[tuple[Key, str]]:
    """slurmctld does not start while partitions share a Relative QOS. So that flag waits for the new slurm.conf."""
    uses = Counter(Key(QOS, values["qos"]) for key, values in live.items() if key.kind == PARTITION and "qos" in values)
    return [
        (key, "flags")
        for key, count in uses.items()
        if count > 1 and "Relative" in items(target.get(key, {}).get("flags", ""))
    ]
