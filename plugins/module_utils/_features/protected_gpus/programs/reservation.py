"""The reservation that keeps nodes free for overdue jobs. No job runs in it: it goes when there is room."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...._model.notation import hosts
from ...._programs.host import run

NAME = "slurm-policy-balancer"
_LEAST_SECONDS = 180  # it runs out by itself, so that a dead balancer keeps no node idle
_SHOWN = re.compile(r"^ReservationName=(.*?) StartTime=\S+ EndTime=([0-9]*).*? Nodes=(\S*).* State=(\w+)", re.M)


class Reservations(NamedTuple):
    others: frozenset[str]  # the nodes that the site has reserved now
    kept: frozenset[str]  # those in the balancer's reservation
    end: int  # of that, or 0 if there is none


def read_reservations() -> Reservations:
    others: set[str] = set()
    kept: frozenset[str] = frozenset()
    end = 0
    output = run(["scontrol", "--local", "--oneliner", "show", "reservation"])
    for name, until, nodes, state in _SHOWN.findall(output):
        if name == NAME:
            kept, end = frozenset(hosts(nodes)), int(until)
        elif state == "ACTIVE":
            others.update(hosts(nodes))
    return Reservations(frozenset(others), kept, end)


def keep(nodes: frozenset[str], found: Reservations, now: int, interval: float) -> None:
    """Make the reservation hold exactly these nodes."""
    seconds = max(_LEAST_SECONDS, int(4 * interval))
    exists = bool(found.end)
    if exists and (not nodes or found.end <= now):  # Slurm does not change one that has ended
        run(["scontrol", "--local", "delete", f"ReservationName={NAME}"])
        exists = False
    if not nodes:
        return
    words = [f"ReservationName={NAME}", f"Nodes={','.join(sorted(nodes))}", f"EndTime=now+{seconds}"]
    if not exists:
        words += ["StartTime=now", "Users=root", "Flags=IGNORE_JOBS"]
        run(["scontrol", "--local", "create", "reservation", *words])
    elif nodes != found.kept or found.end < now + seconds // 2:
        run(["scontrol", "--local", "update", *words])
