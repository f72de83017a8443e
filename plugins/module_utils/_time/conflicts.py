"""Temporary entries that are in force together, and disagree. That needs neither a cluster nor a clock."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from .._model.errors import Problem
from .._model.objects import Key, is_delta
from .._model.timeline import Temporary, day_or_time
from .._model.values import items
from .lists import is_access_list


def conflicts(entries: Sequence[Temporary]) -> Iterator[Problem]:
    setters: defaultdict[tuple[Key, str], list[tuple[Temporary, str]]] = defaultdict(list)
    for entry in entries:
        for key, values in entry.declared.present.items():
            for name, value in values.items():
                setters[key, name].append((entry, value))
        for key, model in entry.models.items():
            setters[key, "like"].append((entry, model.name))
    for (key, name), found in setters.items():
        for (first, one), (second, other) in combinations(found, 2):
            if first.period.overlaps(second.period) and _disagree(key, name, one, other):
                start = max(first.period.start, second.period.start)
                when = f"From {day_or_time(start)} on, both are" if start else "Both are"
                yield Problem(
                    second.declared.path(key, name),
                    f"{second} sets {name} of {key} to {other or 'unset'}, and {first} to {one or 'unset'}. "
                    f"{when} in force. Make them agree, or change the dates of one.",
                )


def _disagree(key: Key, name: str, one: str, other: str) -> bool:
    if is_access_list(key, name) and (is_delta(one) or is_delta(other)):
        signed = {member if is_delta(member) else f"+{member}" for member in (*items(one), *items(other))}
        return any(f"+{member[1:]}" in signed for member in signed if member[0] == "-")
    return one != other
