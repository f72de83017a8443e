"""How the limits in force differ for one user in one account, before and after a plan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._model.effect import LIMIT, What
from .._model.objects import ASSOCIATION, Key
from .binding import Reach, Slot, lowest, slot
from .effective import Limit
from .rules import MAX_TIME

# A holder and a field. The user's own association has no names here, so that users who are alike can share a result.
Source = tuple[Key, str]


class Side(NamedTuple):
    """One place, before or after."""

    limits: Sequence[Limit]
    reach: Reach


@dataclass
class Comparison:
    moves: list[What] = field(default_factory=list)
    felt: set[Source] = field(default_factory=set)
    idle: dict[Source, str] = field(default_factory=dict)  # why a change of it would not be felt here


def source(limit: Limit) -> Source:
    holder = limit.holder
    return (Key(ASSOCIATION, "", "", holder.partition) if holder.user else holder), limit.field


def compare(before: Side, after: Side) -> Comparison:
    found = Comparison()
    old, new = ({slot(limit): limit for limit in side.limits} for side in (before, after))
    for place, any_one in {**old, **new}.items():
        was, now = old.get(place), new.get(place)
        both = [limit for limit in (now, was) if limit]
        for limit in both:
            for hidden in limit.hides:
                found.idle.setdefault(source(hidden), f"{_named(limit)} is {limit.value}, and replaces it")
        if _value(was) == _value(now):
            continue
        old_cap, cap = (lowest(any_one, *side) for side in (before, after))
        held_by = f"{_named(cap)} is {cap.value}, and is reached first" if cap and cap is not now else ""
        if _value(old_cap) == _value(cap):
            why = held_by or (f"{_named(old_cap)} was {old_cap.value} already" if old_cap else "")
            found.idle.update({source(limit): why for limit in both})
        else:
            found.felt.update(map(source, both))
            found.moves.append(_move(any_one, was, now, held_by))
    _note_equal_successors(old, new, found)
    return found


def _note_equal_successors(old: Mapping[Slot, Limit], new: Mapping[Slot, Limit], found: Comparison) -> None:
    for place in old.keys() & new.keys():
        was, now = old[place], new[place]
        if was.value == now.value and source(was) != source(now):
            found.idle[source(was)] = f"{_named(now)} is {now.value} too"
            found.idle[source(now)] = f"{_named(was)} was {was.value} already"


def _move(limit: Limit, was: Limit | None, now: Limit | None, held_by: str) -> What:
    if was and now and source(was) != source(now):
        message = f"{_named(was)} ({was.value}) gives way to {_named(now)} ({now.value})"
    else:
        message = f"{_named(limit)} goes from {_value(was)} to {_value(now)}"
    if held_by:
        message += f" (but {held_by})"
    return What(LIMIT, message, limit.field, limit.tres, _value(was), _value(now))


def _value(limit: Limit | None) -> str:
    return limit.value if limit else "unset"


def _named(limit: Limit) -> str:
    if limit.rule == MAX_TIME:
        return "the partition's MaxTime"
    return f"their own {limit.field}" if limit.holder.user else f"{limit.field} of {limit.holder}"
