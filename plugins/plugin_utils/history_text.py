"""A history as lines for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..module_utils._model.errors import USE_VERBOSE, Lists, counted
from ..module_utils._model.objects import Key
from .terminal import abridged, first_lines, wrapped
from .wording import change_details, entry_change, usage_change

_MOST_EVENTS = 30
_MOST_LINES = 10  # of one event
_MOST_CHARACTERS = 300
_OUTCOMES = {"failed": " It failed, after doing this:", "interrupted": " It was interrupted, after doing this:"}


def history_lines(events: Sequence[Mapping[str, Any]], subject: str) -> list[str]:
    """The newest last."""
    left_out = 0 if Lists.are_whole else max(len(events) - _MOST_EVENTS, 0)
    lines = [f"History of {subject}: {counted(len(events), 'event')}"]
    if left_out:
        lines.append(f"... {left_out} earlier ones are left out ({USE_VERBOSE})")
    for event in events[left_out:]:
        head, *details = _by_hand(event) if event["source"] == "by_hand" else _run(event)
        lines += [head, *(f"  {line}" for line in first_lines(details, _MOST_LINES))]
    return wrapped(lines)


def _run(event: Mapping[str, Any]) -> Iterator[str]:
    commit = f", commit {event['commit']}" if event["commit"] else ""
    yield f"{event['time']} {event['who']}{commit}, {event['plan_id']}.{_OUTCOMES.get(event['outcome'], '')}"
    for change in event["changes"]:
        details = abridged(change_details(change), _MOST_CHARACTERS)
        yield f"{change['action']} {Key.described(change)}{': ' if details else ''}{details}"
    for entry in event["ledger"]["entries"]:
        yield f"{entry_change(entry)} {entry['reason']}"
    yield from map(usage_change, event["ledger"]["usage"])
    if event["not_done"]:
        yield f"{counted(len(event['not_done']), 'other change')} of the plan was not seen to be made"


def _by_hand(event: Mapping[str, Any]) -> Iterator[str]:
    yield f"{event['time']} {event['who']}, by hand."
    details = abridged(event["details"], _MOST_CHARACTERS)
    for key in event["objects"]:
        yield f"{event['action']} {Key.described(key)}{': ' if details else ''}{details}"
