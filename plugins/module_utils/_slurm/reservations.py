"""The partitions that reservations name."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._model.values import items
from .runner import Runner

_LINE = re.compile(r"^ReservationName=(.*?) StartTime=.*? PartitionName=(\S*)(?:.*? AllowedPartitions=(\S*))?", re.M)


@dataclass(frozen=True)
class ReservedPartitions:
    partition: str  # empty if it has none
    allowed: list[str]  # AllowedPartitions, from 25.11. Those that it shuts out begin with a minus.

    @property
    def named(self) -> set[str]:
        """A reconfigure can purge the reservation if one of these is gone."""
        return {name.removeprefix("-") for name in (self.partition, *self.allowed) if name}


def read_reserved_partitions(runner: Runner) -> dict[str, ReservedPartitions]:
    """By the reservation's name."""
    text = runner.read("scontrol", "--oneliner", "show", "reservation").replace("=(null)", "=")
    return {name: ReservedPartitions(partition, items(allowed)) for name, partition, allowed in _LINE.findall(text)}
