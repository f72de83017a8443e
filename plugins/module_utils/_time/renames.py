"""Which users and accounts are renamed: as `renamed_from` says, or back, when the inventory has been reverted."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .._kinds.registry import references
from .._model.applied import Renamed
from .._model.declared import Declared
from .._model.errors import Path, Problem
from .._model.objects import ACCOUNT, ASSOCIATION, USER, Key
from .._model.record import Entry
from .._model.view import DELETED_USERS, View
from .._plan.remit import Remit


class Renames(NamedTuple):
    moving: Sequence[Renamed]  # not done, in Slurm or in the record
    done: Sequence[Renamed]
    problems: Sequence[Problem]

    @property
    def with_usage(self) -> set[Key]:
        """The accounts whose usage is to be carried."""
        return {one.old_key for one in self.moving if one.kind == ACCOUNT and one.keeps_usage}


def renames_of(declared: Declared, view: View, remit: Remit, time: int) -> Renames:
    owner, live = remit.owner or "", view.live.objects
    known = [one for one in view.record.renames if one.owner == owner]
    named = _named(declared, time)
    keeps = remit.settings.keep_usage
    wanted = [Renamed(key.kind, old, key.name, owner, True, keeps) for key, old in declared.renamed_from.items()]
    involved = {key for one in wanted for key in (one.old_key, one.new_key)}
    for one in known:
        if involved.isdisjoint((one.old_key, one.new_key)) and not (one.old_key in named and one.new_key in named):
            is_reverted = one.new_key not in named and (one.old_key in named or _was_only_renamed(one, view, remit))
            is_back = is_reverted and not declared.is_absent(one.new_key)
            old, new = (one.new, one.old) if is_back else (one.old, one.new)
            wanted.append(Renamed(one.kind, old, new, owner, is_declared=False, keeps_usage=keeps or one.keeps_usage))

    moving, done, problems = [], [], []
    for one in wanted:
        earlier = next((other for other in known if {other.old_key, other.new_key} == {one.old_key, one.new_key}), None)
        path = (*declared.path(one.new_key), "renamed_from") if one.is_declared else named.get(one.new_key, ())
        if one.is_declared and (one.old_key in named or one.old_key in declared.absent):
            message = f"{one.old_key} is renamed to {one.new}, but is still named here. Write the new name."
            problems.append(Problem(named.get(one.old_key) or declared.path(one.old_key), message))
        elif earlier and earlier.is_done and earlier.new == one.new:
            done.append(one._replace(keeps_usage=earlier.keeps_usage, is_done=True))
        elif earlier and not earlier.is_done and (one.kind == ACCOUNT or one.old_key not in live):
            moving.append(one._replace(keeps_usage=one.keeps_usage or earlier.keeps_usage))
        elif one.old_key in live and (one.is_declared or one.new_key not in live):
            obstacles = [Problem(path, message) for message in _obstacles(one, view)]
            problems += obstacles
            moving += [] if obstacles else [one]
    return Renames(moving, done, problems)


def _named(declared: Declared, time: int) -> Mapping[Key, Path]:
    """The users and accounts that the inventory has, or names in a field, each with a place where it does."""
    found: dict[Key, Path] = {}
    for part in (declared, *(entry.declared for entry in declared.temporary if entry.period.end > time)):
        for key, values in part.present.items():
            found.setdefault(Key(USER, key.user) if key.kind == ASSOCIATION else key, part.path(key))
            for name, __, other in references(key, values, with_loose=True):
                found.setdefault(other, part.path(key, name))
    for allocation in declared.allocations:
        if allocation.period.end > time:
            found.setdefault(allocation.account, (*allocation.path, "account"))
    return found


def _was_only_renamed(one: Renamed, view: View, remit: Remit) -> bool:
    """Whether it stays in Slurm now that the inventory has dropped it, together with its `renamed_from`."""
    if not one.is_declared or "accounts" in remit.settings.exclusive:
        return False
    live = view.live.objects
    mine = view.record.owners.get(one.owner, {})
    keys = [key for key in live if key.user in (one.old, one.new)] if one.kind == USER else [one.new_key]
    entries = [mine.get(key, Entry()) for key in keys]
    return not all(entry.created or (entry.adopted and remit.settings.adopt) for entry in entries)


def _obstacles(one: Renamed, view: View) -> Iterator[str]:
    live, cannot = view.live, f"{one.old_key} cannot be renamed to {one.new}:"
    instead = f"To give {one.new} associations of their own, take out renamed_from, and declare {one.old} absent."
    if one.new_key in live.objects:
        yield f"{cannot} both exist, and Slurm cannot merge them. Remove one first, or take out renamed_from."
    elif one.kind == ACCOUNT:
        return
    elif one.old_key in live.elsewhere:
        yield f"{cannot} Slurm would rename them on cluster {live.elsewhere[one.old_key]} too. {instead}"
    elif one.new_key in live.dormant or one.new in view.ask(DELETED_USERS):
        yield f"{cannot} slurmdbd has another user of that name, or keeps the name for past jobs. {instead}"
