"""Putting members into the lists that objects have, without changing what the rest of a list means."""

from __future__ import annotations

from collections.abc import Iterable

from .._kinds.registry import FIELDS
from .._model.objects import ACCOUNT, ASSOCIATION, Key, is_delta
from .._model.values import Names, items, joined


def is_list(key: Key, name: str) -> bool:
    return isinstance(FIELDS[key.kind][name].type, Names)


def is_access_list(key: Key, name: str) -> bool:
    return key.kind in (ACCOUNT, ASSOCIATION) and name == "qos"


def with_delta(qos: str, delta: str) -> str:
    """An association's `qos` with the changes of qos_add and qos_remove. An exact list stays exact."""
    added = {member[1:] for member in items(delta) if member[0] == "+"}
    removed = {member[1:] for member in items(delta) if member[0] == "-"}
    if qos and not is_delta(qos):
        if exact := added.union(items(qos)) - removed:
            return joined(exact)
        return delta  # Slurm has no empty list. `emptied_list` makes this an error.
    earlier = [member for member in items(qos) if member[1:] not in added | removed]
    return joined([*earlier, *items(delta)])


def extended(key: Key, name: str, value: str, members: Iterable[str]) -> str:
    """A field's list with these members too."""
    if is_access_list(key, name):
        return with_delta(value, joined(f"+{member}" for member in members))
    admits_all_others = is_delta(value) or (not value and FIELDS[key.kind][name].when_empty)
    return value if admits_all_others else joined([*items(value), *members])


def rebased(key: Key, name: str, old: str, new: str, edited: str) -> str:
    """For a field that goes from `old` to `new`, and that somebody has edited. A list keeps their part."""
    forms = {is_delta(value) for value in (old, new, edited) if value}
    if edited == old or not is_list(key, name) or len(forms) > 1:
        return new
    empty_is_special = forms == {False} and FIELDS[key.kind][name].when_empty
    if empty_is_special and not (old and new and edited):
        return new
    members = set(items(edited)).difference(items(old)).union(items(new)) - (set(items(old)) - set(items(edited)))
    return joined(members) or new
