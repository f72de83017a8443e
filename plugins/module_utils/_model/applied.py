"""The parts of the record that are about time: the inventory that was last applied, renames, and used hours."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .objects import Key, State
from .renaming import NewNames, renamed


class Phase(NamedTuple):
    """All that decides what an inventory with dates asks for."""

    since: int = 0  # the latest time at which one of its entries began or ended
    retiring: frozenset[Key] = frozenset()  # closed, and kept for their jobs


@dataclass(frozen=True)
class Applied:
    """What a later run needs in order to tell which changes time alone has made due. Each owner has its own."""

    inventory: str = ""  # its sections and settings, as packed JSON. Empty if nothing in it can become due.
    digest: str = ""  # of that
    is_unfinished: bool = False  # a run with another inventory has begun since, and has not ended
    # That of the last run that came to its end, and then those of the runs with due_only that have not.
    phases: Sequence[Phase] = (Phase(),)
    next_date: int = 0  # at which one of its entries begins or ends after the first of these; 0 if none does
    added: frozenset[Key] = frozenset()  # the objects that only dated entries declare
    lent: frozenset[tuple[Key, str]] = frozenset()  # the fields of other objects that only dated entries set
    entries: State = field(default_factory=dict)  # the dated entries, as a diff shows them
    rosters: Mapping[str, int] = field(default_factory=dict)  # how many logins each had

    @property
    def retiring(self) -> set[Key]:
        return {key for phase in self.phases for key in phase.retiring}

    def renamed(self, names: NewNames) -> Applied:
        return replace(
            self,
            added=frozenset(renamed(key, names) for key in self.added),
            lent=frozenset((renamed(key, names), name) for key, name in self.lent),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "phases": [[phase.since, sorted(phase.retiring)] for phase in self.phases],
            "added": sorted(self.added),
            "lent": sorted(self.lent),
            "entries": sorted(self.entries.items()),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Applied:
        return cls(
            inventory=data["inventory"],
            digest=data["digest"],
            is_unfinished=data["is_unfinished"],
            phases=tuple(Phase(since, frozenset(Key(*key) for key in keys)) for since, keys in data["phases"]),
            next_date=data["next_date"],
            added=frozenset(Key(*key) for key in data["added"]),
            lent=frozenset((Key(*key), name) for key, name in data["lent"]),
            entries={Key(*key): dict(values) for key, values in data["entries"]},
            rosters=dict(data["rosters"]),
        )


class Renamed(NamedTuple):
    """A rename of a user or an account that a run has begun."""

    kind: str
    old: str
    new: str
    owner: str
    is_declared: bool  # the inventory that was last applied has its `renamed_from`
    keeps_usage: bool  # its revert then does too, although that may take the setting away
    is_done: bool = False

    @property
    def old_key(self) -> Key:
        return Key(self.kind, self.old)

    @property
    def new_key(self) -> Key:
        return Key(self.kind, self.new)


class Used(NamedTuple):
    """An allocation's minutes by TRES. Slurm forgets them when its QOS is deleted."""

    earlier: Mapping[str, int]  # under QOS of this name that are gone
    leaving: Mapping[str, int]  # under the QOS that a run was about to delete. They count once it is gone.
