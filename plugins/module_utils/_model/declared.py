"""What an inventory declares, as objects with canonical values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from .errors import Path, Problem
from .notices import Notice
from .objects import ACCOUNT, ASSOCIATION, USER, Key, State
from .probes import Probe

# Stands for every partition in the key of an association that is declared absent. No real name has a comma.
EVERY_PARTITION = ","
# How the note starts on a change that time has made necessary: while it is in time, and afterwards.
DUE, OVERDUE = "due", "overdue"


@dataclass(frozen=True)
class Declared:
    present: State = field(default_factory=dict)  # an empty value clears its field
    absent: Set[Key] = frozenset()
    ended: Mapping[Key, str] = field(default_factory=dict)  # declared, but to be removed by now: why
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
