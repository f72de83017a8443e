"""Dated entries for people: as a diff shows them, what is coming, and what is over."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Union

from .._kinds.registry import shown
from .._model.declared import Declared
from .._model.notices import Notice
from .._model.objects import ALLOCATION, TEMPORARY, Key, State, overlaid
from .._model.timeline import Allocation, Temporary, day_or_time, hours
from .._plan.change import Change, one_line

SOON = 14 * 86400
_Dated = Union[Temporary, Allocation]


def _all(declared: Declared) -> Iterator[tuple[Key, _Dated]]:
    yield from ((Key(TEMPORARY, entry.id), entry) for entry in declared.temporary)
    yield from ((Key(ALLOCATION, allocation.qos.name), allocation) for allocation in declared.allocations)


def described(declared: Declared) -> State:
    return {
        key: overlaid({"from": one.period.first, "until": one.period.last}, _content(one))
        for key, one in _all(declared)
    }


def _content(one: _Dated) -> dict[str, str]:
    if isinstance(one, Allocation):
        return {
            "account": one.account.name,
            "hours": one_line({tres: hours(minutes) for tres, minutes in sorted(one.minutes.items())}),
            "like": one.model.name if one.model else "",
            "also_qos": ", ".join(sorted(one.also_qos)),
        }
    content = {"reason": one.reason}
    members: dict[str, list[str]] = {}
    for key, values in one.declared.present.items():
        fields: dict[str, Any] = {"like": one.models[key].name} if key in one.models else {}
        fields.update(shown(key.kind, values))
        if key in one.declared.groups:
            fields["unix_groups"] = list(one.declared.groups[key])
        if key.user and not key.partition and not fields:
            members.setdefault(f"users of {key.name}", []).append(key.user)
        else:
            content[str(key)] = one_line({name: one_line(value) for name, value in fields.items()})
    return {**content, **{title: ", ".join(sorted(users)) for title, users in members.items()}}


def entry_changes(before: State, after: State) -> Iterator[Change]:
    for key in sorted({*before, *after}):
        yield from Change.between(key, before.get(key), after.get(key))


def upcoming(declared: Declared, now: int) -> list[dict[str, str]]:
    """What begins and ends within two weeks, the earliest first."""
    events = []
    for key, one in _all(declared):
        reason = one.reason if isinstance(one, Temporary) else f"for {one.account}"
        for event, time, date in (
            ("begins", one.period.start, one.period.first),
            ("ends", one.period.end, one.period.last),
        ):
            if now < time <= now + SOON:
                row = {"at": day_or_time(time), "date": date, "event": event, **key.describe(), "reason": reason}
                events.append((time, row))
    return [row for __, row in sorted(events, key=lambda event: event[0])]


def over(declared: Declared, now: int) -> Iterator[Notice]:
    for key, one in _all(declared):
        if one.period.end <= now:
            message = f"The {one} was over after {one.period.last}, and can be deleted from the inventory."
            yield Notice("entry_over", one.path, message, (key.name,))
