"""What reservations name."""

from __future__ import annotations

from .._kinds.reservation.reading import shown_reservations
from .._model.cluster import Reservation
from .._model.values import items
from .runner import Runner


def read_reservations(runner: Runner) -> dict[str, Reservation]:
    """By the reservation's name."""
    found = {}
    for name, settings in shown_reservations(runner.read("scontrol", "--oneliner", "show", "reservation")):
        lists = (items(settings.get(key, "")) for key in ("AllowedPartitions", "Accounts"))
        found[name] = Reservation(settings.get("PartitionName", ""), *lists)
    return found
