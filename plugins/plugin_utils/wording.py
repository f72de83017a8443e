"""A change from a result, in a line for people."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..module_utils._plan.changes import CREATE, REMOVE, one_line

Change = Mapping[str, Any]


def field_names(change: Change) -> list[str]:
    return list(dict.fromkeys([*change["before"], *change["after"]]))


def field_changes(change: Change, only: Collection[str] | None = None) -> list[str]:
    before, after = change["before"], change["after"]
    if change["action"] in (CREATE, REMOVE):
        return [f"{name}: {one_line(value)}" for name, value in (after or before).items()]
    return [
        f"{name}: {one_line(before.get(name, 'unset'))} -> {one_line(after.get(name, 'unset'))}"
        for name in field_names(change)
        if only is None or name in only
    ]
