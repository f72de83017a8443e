"""The partitions that reservations name."""

from __future__ import annotations

import re

from .._model.cluster import ReservedPartitions
from .._model.values import items
from .runner import Runner

_LINE = re.compile(r"^ReservationName=(.*?) StartTime=.*? PartitionName=(\S*)(?:.*? AllowedPartitions=(\S*))?", re.M)


def read_reserved_partitions(runner: Runner) -> dict[str, ReservedPartitions]:
    """By the reservation's name."""
    text = runner.read("scontrol", "--oneliner", "show", "reservation").replace("=(null)", "=")
    return {name: ReservedPartitions(partition, items(allowed)) for name, partition, allowed in _LINE.findall(text)}
