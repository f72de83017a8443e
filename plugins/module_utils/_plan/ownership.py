"""Who may change what: this inventory, another owner, or nobody."""

from __future__ import annotations

from collections.abc import Iterator

from .._kinds.registry import references
from .._model.cluster import Live
from .._model.declared import Declared
from .._model.errors import Problem
from .._model.objects import ACCOUNT, ASSOCIATION, BUILT_IN, PARTITION, QOS, USER, Key
from .._model.record import ABSENT, PRESENT, Entries, Record
from .._model.tree import ignored
from .remit import Remit

_EXCLUSIVE_NAME = {QOS: "qos", ACCOUNT: "accounts", ASSOCIATION: "accounts", USER: "accounts", PARTITION: "partitions"}


def ownership_of(declared: Declared, live: Live, record: Record, remit: Remit) -> Ownership:
    return Ownership(declared, live, record, remit)


class Ownership:
    def __init__(self, declared: Declared, live: Live, record: Record, remit: Remit) -> None:
        self.remit = remit
        settings, owner, scope = remit.settings, remit.owner, remit.only
        self._scope = scope
        self._declared = declared
        self._live = live
        self._settings = settings
        self._me = f"owner {owner}" if owner else "this task"
        self.mine: Entries = record.owners.get(owner or "", {})
        if scope is not None:
            self.mine = {key: entry for key, entry in self.mine.items() if key in scope}
        self._others = {name: entries for name, entries in sorted(record.owners.items()) if name != owner}
        self.ignored = ignored(live.objects, settings)
        self.named_by_other = {
            key: name
            for name, entries in self._others.items()
            for key, entry in entries.items()
            if entry.named == PRESENT
        }
        self._needed = self._needs([*self.ignored, *self.named_by_other]) if settings.exclusive else set()
        self._members = {key.user for key in declared.present if key.kind == ASSOCIATION} | {"root"}

    def declares(self, key: Key, field: str) -> bool:
        return field in self._declared.present.get(key, {})

    def is_exclusive(self, key: Key) -> bool:
        return _EXCLUSIVE_NAME[key.kind] in self._settings.exclusive and (self._scope is None or key in self._scope)

    def sweeps(self, key: Key) -> bool:
        """Whether `exclusive` removes this object if it is not declared."""
        spared = key in self._needed or key in BUILT_IN or key in self._live.elsewhere
        return self.is_exclusive(key) and key.kind != PARTITION and not spared

    def clears(self, key: Key) -> bool:
        """Whether `exclusive` clears the undeclared fields of this object."""
        if not self.is_exclusive(key) or key in self.ignored or key in self.named_by_other:
            return False
        if key.kind == QOS and key in self._live.elsewhere:
            return False
        if key.kind == USER and key.name in self._members:
            return True
        return key in self._declared.present or key in BUILT_IN or key.kind == PARTITION

    def holder(self, key: Key, field: str) -> str:
        """The other owner that holds a field, if there is one."""
        return next((name for name, held in self._others.items() if key in held and field in held[key].claims), "")

    def conflicts(self) -> Iterator[Problem]:
        declared = self._declared
        for name, entries in self._others.items():
            for key, entry in entries.items():
                if entry.named == PRESENT and declared.is_absent(key):
                    where = next(filter(None, map(declared.path, declared.wholes(key))), ())
                    yield Problem(
                        where, f"{self._me} removes {key}, but owner {name} declares it. Drop one of the two."
                    )
                if key not in declared.present:
                    continue
                if entry.named == ABSENT:
                    message = f"{self._me} declares {key}, but owner {name} declares it absent. Drop one of the two."
                    yield Problem(declared.path(key), message)
                for field in sorted(entry.claims.keys() & declared.present[key].keys()):
                    yield Problem(
                        declared.path(key, field),
                        f"{self._me} sets {field} of {key}, but owner {name} holds that field. Leave it out here, or "
                        f"take it out of the inventory of {name} and apply that first.",
                    )

    def _needs(self, kept: list[Key]) -> set[Key]:
        """These objects, and all that they cannot do without."""
        objects = self._live.objects
        needed: set[Key] = set()
        while kept:
            key = kept.pop()
            if key in needed or key not in objects:
                continue
            needed.add(key)
            kept += [other for __, __, other in references(key, objects[key]) if key.kind != USER]
            if key.kind == ASSOCIATION:
                kept.append(Key(ACCOUNT, key.name))
        return needed
