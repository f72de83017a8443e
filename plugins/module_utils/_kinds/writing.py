"""What the kinds share for making sacctmgr commands. Objects that get the same change share a command."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from .._model.command import Command
from .._model.fields import Field
from .._model.objects import Key, State, Values
from .._model.steps import Modify
from .._model.values import items

# One word of a command line holds 128 KiB, and a name up to 255 bytes.
_MOST_NAMES = 500
_NEEDS_NO_QUOTES = re.compile(r"[\w@%+,./:=-]*", re.ASCII)

# Slurm's name of each field that is to be set, with what is sent for it.
Assignments = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Destination:
    """The cluster, at the moment when a step's commands reach it."""

    cluster: str
    # User and partition: the accounts in which the user has an association on that partition.
    accounts_of: Mapping[tuple[str, str], set[str]]
    details: State  # as they were read
    now: int

    @property
    def cluster_word(self) -> str:
        return word("cluster", self.cluster)


def word(key: str, value: str) -> str:
    return f"{key}={value}" if _NEEDS_NO_QUOTES.fullmatch(value) else f'{key}="{value}"'


def words(assignments: Assignments) -> list[str]:
    return [word(key, value) for key, value in assignments]


def chunks(names: Iterable[str]) -> Iterator[str]:
    """The names as lists with commas, each short enough for one word."""
    ordered = sorted(set(names))
    for start in range(0, len(ordered), _MOST_NAMES):
        yield ",".join(ordered[start : start + _MOST_NAMES])


def sacctmgr(*arguments: str, stdin: str = "") -> Command:
    return Command(["sacctmgr", "-i", *arguments], stdin)


def assignments_for(fields: Mapping[str, Field], patch: Values, before: Values) -> Assignments:
    """What to send so that an object which holds `before` takes the values in `patch`."""
    return tuple(
        (field.key, field.type.write(patch[name], before.get(name, "")))
        for name, field in fields.items()
        if name in patch
    )


def grouped(changes: Iterable[tuple[Key, Assignments]]) -> dict[Assignments, list[Key]]:
    groups: defaultdict[Assignments, list[Key]] = defaultdict(list)
    for key, assignments in changes:
        groups[assignments].append(key)
    return groups


def add_by_name(entity: str, objects: Mapping[Key, Assignments], *where: str) -> Iterator[Command]:
    for assignments, keys in grouped(objects.items()).items():
        for names in chunks(key.name for key in keys):
            yield sacctmgr("add", entity, word("name", names), *where, *words(assignments))


def modify_by_name(entity: str, changes: Mapping[Key, Assignments], *where: str) -> Iterator[Command]:
    for assignments, keys in grouped(changes.items()).items():
        for names in chunks(key.name for key in keys):
            yield sacctmgr("modify", entity, "where", word("name", names), *where, "set", *words(assignments))


def delete_by_name(entity: str, keys: Iterable[Key], *where: str) -> Iterator[Command]:
    for names in chunks(key.name for key in keys):
        yield sacctmgr("delete", entity, "where", word("name", names), *where)


def members_gained(step: Modify, field: str) -> Iterator[tuple[str, str]]:
    """For a list that sacctmgr changes with `add` and `delete`: the names of objects, and the members they gain."""
    return _members_only_in(step.patches, step.before, _having(step, field), field)


def members_lost(step: Modify, field: str) -> Iterator[tuple[str, str]]:
    return _members_only_in(step.before, step.patches, _having(step, field), field)


def _having(step: Modify, field: str) -> list[Key]:
    return [key for key, patch in step.patches.items() if field in patch]


def _members_only_in(
    one: Mapping[Key, Values], other: Mapping[Key, Values], keys: Iterable[Key], field: str
) -> Iterator[tuple[str, str]]:
    holders: defaultdict[str, list[str]] = defaultdict(list)
    for key in keys:
        only_in_one = set(items(one[key].get(field, ""))) - set(items(other[key].get(field, "")))
        for members in chunks(only_in_one):
            holders[members].append(key.name)
    for members, all_names in holders.items():
        for names in chunks(all_names):
            yield names, members
