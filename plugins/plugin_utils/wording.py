"""A change from a result, in a line for people."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..module_utils._plan.change import CREATE, REMOVE, one_line

Change = Mapping[str, Any]  # one of a result's `changes`


def field_names(change: Change) -> list[str]:
    """The fields that the change has before or after, each once."""
    return list(dict.fromkeys([*change["before"], *change["after"]]))


def field_changes(change: Change, only: Collection[str] | None = None) -> list[str]:
    """Lines such as `max_jobs: 2 -> 4`. An object that is created or removed has all its fields, as `max_jobs: 4`."""
    before, after = change["before"], change["after"]
    if change["action"] in (CREATE, REMOVE):
        fields = after or before
        return [f"{name}: {one_line(value)}" for name, value in fields.items()]
    lines = []
    for name in field_names(change):
        if only is None or name in only:
            old, new = before.get(name, "unset"), after.get(name, "unset")
            lines.append(f"{name}: {one_line(old)} -> {one_line(new)}")
    return lines
