"""What reservations name."""

from __future__ import annotations

import re

from .._model.cluster import Reservation
from .._model.values import items
from .runner import Runner

_LINE = re.compile(r"^ReservationName=(.*?) StartTime=(.*)", re.M)


def read_reservations(runner: Runner) -> dict[str, Reservation]:
    """By the reservation's name."""
    text = runner.read("scontrol", "--oneliner", "show", "reservation").replace("=(null)", "=")
    found = {}
    for name, rest in _LINE.findall(text):
        settings = dict(re.findall(r" (\w+)=(\S*)", rest.partition(" Comment=")[0]))
        lists = (items(settings.get(key, "")) for key in ("AllowedPartitions", "Accounts"))
        found[name] = Reservation(settings.get("PartitionName", ""), *lists)
    return found
