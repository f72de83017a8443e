"""What an inventory declares, as objects with canonical values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

from .errors import Path, Problem
from .notices import Notice
from .objects import ACCOUNT, ASSOCIATION, USER, Key, State
from .probes import Probe
from .renaming import NewNames
from .timeline import Allocation, Roster, Temporary

# Stands for every partition in the key of an association that is declared absent. No real name has a comma.
EVERY_PARTITION = ","
# How the note starts on a change that time has made necessary: while it is in time, and afterwards.
DUE, OVERDUE = "due", "overdue"


@dataclass(frozen=True)
class Declared:
    present: State = field(default_factory=dict)  # an empty value clears its field
    absent: Set[Key] = frozenset()
    ended: Mapping[Key, str] = field(default_factory=dict)  # declared, but to be removed by now: why
    # Present only for now, or only for some of their fields. Whether the inventory owns them does not change.
    borrowed: Set[Key] = frozenset()
    temporary: Sequence[Temporary] = ()
    allocations: Sequence[Allocation] = ()
    models: Mapping[Key, Path] = field(default_factory=dict)  # each QOS that a dated one is like, with that entry
    # An allocation's QOS: itself. An account under an allocation: the QOS that its jobs get.
    budgets: Mapping[Key, Key] = field(default_factory=dict)
    renamed_from: Mapping[Key, str] = field(default_factory=dict)  # of users and accounts
    new_names: NewNames = field(default_factory=dict)  # of those that this run renames, either way
    rosters: Sequence[Roster] = ()
    source: Mapping[str, Any] = field(default_factory=dict)  # the sections that it was parsed from
    groups: Mapping[Key, Sequence[str]] = field(default_factory=dict)  # account: its Unix groups
    probes: Sequence[Probe] = ()
    features: Mapping[str, object] = field(default_factory=dict)  # the settings of each that is on, by its name
    problems: Sequence[Problem] = ()
    warnings: Sequence[Notice] = ()
    paths: Mapping[Key, Path] = field(default_factory=dict)
    field_paths: Mapping[tuple[Key, str], Path] = field(default_factory=dict)

    def path(self, key: Key, name: str = "") -> Path:
        """Where a field, or else its object, is declared. Empty if the inventory does not name the object."""
        return self.field_paths.get((key, name)) or self.paths.get(key, ())

    def with_objects(self, objects: State, paths: Mapping[Key, Path]) -> Declared:
        """With these objects present, and with exactly these values. One that the inventory names keeps its path."""
        if not objects:
            return self
        return replace(self, present={**self.present, **objects}, paths={**paths, **self.paths})

    def with_borrowed(self, objects: State) -> Declared:
        """With these fields set too, whether the inventory names their objects or not."""
        present = {key: {**self.present.get(key, {}), **values} for key, values in objects.items()}
        borrowed = {*self.borrowed, *(objects.keys() - self.present.keys())}
        return replace(self, present={**self.present, **present}, borrowed=borrowed)

    def with_findings(self, problems: Iterable[Problem] = (), warnings: Iterable[Notice] = ()) -> Declared:
        return replace(self, problems=[*self.problems, *problems], warnings=[*self.warnings, *warnings])

    def is_absent(self, key: Key) -> bool:
        """Whether an object is declared absent, itself or as part of an account or user that is."""
        return bool(self.absent) and not self.absent.isdisjoint(self.wholes(key))

    @staticmethod
    def wholes(key: Key) -> tuple[Key, ...]:
        """An object, and those whose removal takes it along."""
        if key.kind != ASSOCIATION:
            return (key,)
        return key, key._replace(partition=EVERY_PARTITION), Key(ACCOUNT, key.name), Key(USER, key.user)
