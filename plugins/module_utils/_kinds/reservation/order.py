"""The order in which reservations change. Slurm judges each command by the others as they are at that moment.

So those that must be made anew are deleted first, then the rest change in turn, and then the missing ones are created.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from ..._model.cluster import Live
from ..._model.notation import hosts
from ..._model.objects import RESERVATION, Key, State, Values
from ..kind import Round
from ..license import LICENSE, is_local, seats
from .checks import lacking_licenses, overbooked_licenses
from .fields import ALL, has_nodes, is_in_part, is_picked, may_overlap, named_nodes, shares_nodes
from .schedule import Schedule, has_schedule, wall
from .writing import update_words


def rounds(live: Live, goal: State, now: int) -> tuple[Round, Round]:
    """Before slurm.conf changes, and after.

    If one needs a license from the new file, all wait that can. One cannot if that file takes its licenses away.
    """
    removed = sorted(key for key in live.objects if key.kind == RESERVATION and key not in goal)
    changing = sorted(key for key in goal if key.kind == RESERVATION and goal[key] != live.objects.get(key))
    if not changing or not all(has_schedule(goal[key]) for key in changing):  # the review refuses that
        return Round(removed, changing), Round()
    board = _Board(live, goal, wall(now), changing)
    old, new = _licenses_before(live, goal), {key: values for key, values in goal.items() if key.kind == LICENSE}
    if not any(board.lacks(key, goal, old) for key in changing):
        only = board.complete(old)
        return Round([*removed, *only.deleted], only.written), Round()
    urgent = [key for key in changing if lacking_licenses(live.objects.get(key, {}), goal)]
    early = board.change(urgent, old)
    return Round([*removed, *early.deleted], early.written), board.complete(new)


def _licenses_before(live: Live, goal: State) -> State:
    """slurmdbd's have changed by then. slurmctld may not have loaded slurm.conf as it is, after a run that stopped."""
    return {
        key: min(live.objects.get(key, {}), live.running.get(key, {}), key=seats) if is_local(key) else values
        for key, values in goal.items()
        if key.kind == LICENSE
    }


class _Board:
    """The reservations that Slurm holds, as the run goes on."""

    def __init__(self, live: Live, goal: State, now: datetime, changing: Sequence[Key]) -> None:
        self._goal, self._details, self._now, self._changing = goal, live.details, now, changing
        self._held = {key: values for key, values in live.objects.items() if key.kind == RESERVATION and key in goal}
        self._unchanged = [key for key in changing if key in self._held]

    def complete(self, licenses: State) -> Round:
        changed = self.change(self._unchanged, licenses)
        missing = [key for key in self._changing if key not in self._held]
        missing.sort(key=lambda key: _freedom(self._goal[key]))
        return Round(changed.deleted, [*changed.written, *missing])

    def change(self, keys: Sequence[Key], licenses: State) -> Round:
        """Each as soon as none is in its way. Of those that wait for each other, one is deleted."""
        deleted = [key for key in keys if self._words(key) is None or self._could_pick_wrongly(key)]
        waiting = sorted((key for key in keys if key not in deleted), key=self._grows)
        written = []
        for key in deleted:
            self._let_go(key)
        while waiting:
            free = next((key for key in waiting if not self._is_blocked(key, licenses)), None)
            key = free or waiting[0]
            waiting.remove(key)
            self._let_go(key)
            if free:
                self._held[key] = self._goal[key]
                written.append(key)
            else:
                deleted.append(key)
        return Round(deleted, written)

    def lacks(self, key: Key, others: State, licenses: State) -> bool:
        values = self._goal[key]
        return "licenses" in values and any(overbooked_licenses(key, values, others, licenses, self._now))

    def _let_go(self, key: Key) -> None:
        del self._held[key]
        self._unchanged = [other for other in self._unchanged if other != key]

    def _words(self, key: Key) -> list[str] | None:
        return update_words(self._held[key], self._goal[key], self._details[key], self._now)

    def _grows(self, key: Key) -> bool:
        return int(self._goal[key].get("node_count", 0)) > int(self._held[key].get("node_count", 0))

    def _could_pick_wrongly(self, key: Key) -> bool:
        """With a new count, Slurm may keep or take a node that another is about to name."""
        values = self._goal[key]
        return values.get("node_count") != self._held[key].get("node_count") and any(
            "nodes" in theirs
            and not may_overlap(values, theirs)
            and self._slots(key).meets(self._slots(other), self._now)
            for other, theirs in ((other, self._goal[other]) for other in self._changing if other != key)
        )

    def _is_blocked(self, key: Key, licenses: State) -> bool:
        if self._held[key].get("licenses") != self._goal[key].get("licenses") and self.lacks(key, self._held, licenses):
            return True
        return any(self._is_in_the_way(other, key) for other in self._unchanged if other != key)

    def _is_in_the_way(self, other: Key, key: Key) -> bool:
        """A change leaves the nodes that Slurm has picked. It is checked against those that hold whole nodes."""
        values, theirs, taken = self._goal[key], self._held[other], hosts(self._details[other]["nodes"])
        if may_overlap(values, theirs) or is_in_part(theirs) or not (taken and has_nodes(values)):
            return False
        nodes = named_nodes(values) or set(hosts(self._details[key]["nodes"]))
        if values.get("nodes") != ALL and nodes.isdisjoint(taken):
            return False
        return bool(self._slots(key).meets(Schedule.held(self._details[other]), self._now))

    def _slots(self, key: Key) -> Schedule:
        return Schedule.of(self._goal[key]).in_slurm(self._now)


def _freedom(values: Values) -> tuple[bool, bool, bool]:
    """Slurm picks nodes and cores around what it has, so the less choice it has for one, the earlier that is made."""
    picks_nodes = is_picked(values) and "nodes" not in values
    return picks_nodes, picks_nodes and shares_nodes(values), is_in_part(values)
