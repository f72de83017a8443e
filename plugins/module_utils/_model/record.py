"""The record: how each thing was found, and what was last written to it. It is what makes a revert complete."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .applied import Applied, Renamed, Used
from .objects import ACCOUNT, ASSOCIATION, PARTITION, QOS, USER, Key, State, Values
from .serial import serializable

FORMAT = 2
# A record that holds no more than this is saved as format 1, so that the releases which know only that can read it.
_KINDS_OF_FORMAT_1 = (QOS, ACCOUNT, ASSOCIATION, USER, PARTITION)
_PARTITION_FIELDS_OF_FORMAT_1 = ("allow_qos", "deny_qos", "qos")
PRESENT, ABSENT = "present", "absent"


class Claim(NamedTuple):
    found: str
    wrote: str


class Reference(NamedTuple):
    """A member that was taken out of another object's list, because what it named was removed."""

    holder: Key
    field: str
    member: str


@dataclass(frozen=True)
class Entry:
    """What one owner knows about one object."""

    named: str = ""  # PRESENT or ABSENT, if the inventory names the object
    created: bool = False  # this owner created it, so it goes when it is no longer named
    adopted: bool = False  # it was last named while `adopt` was on
    keep_row: bool = False  # an account that slurmdbd knew before this cluster had it
    claims: Mapping[str, Claim] = field(default_factory=dict)
    removed: Values | None = None  # all of its fields, while it is removed
    references: tuple[Reference, ...] = ()
    # For a user's default that had to move: each value it has had, oldest first. The oldest that exists wins.
    preferences: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


Entries = Mapping[Key, Entry]


@dataclass(frozen=True)
class Intent:
    """What becomes of an entry, whichever part of a run's changes to its object took place."""

    if_present: Entry | None
    if_absent: Entry | None
    values: Mapping[str, tuple[str, ...]]  # field: each value that it has at some point of the run


class FeatureRecord(NamedTuple):
    """Features mark what they install, so little about them has to be remembered."""

    owner: str = ""  # who last had any. It stays, so that a host which missed their removal catches up.
    scratch: bool = False  # nodes have had files
    retired_at: int = 0  # when jobs were last kept from a generated partition that is to go
    unloaded: bool = False  # slurm.conf may have lines that slurmctld has not loaded


@serializable
@dataclass(frozen=True)
class Record:
    cluster: str
    owners: Mapping[str, Entries] = field(default_factory=dict)
    exclusive: Mapping[str, list[str]] = field(default_factory=dict)  # owner: the kinds, as last applied
    # Partition: its line in slurm.conf as found. Edits start from that, so that a revert restores every byte.
    lines: Mapping[str, str] = field(default_factory=dict)
    features: FeatureRecord = field(default_factory=FeatureRecord)
    intent_owner: str = ""
    intents: Mapping[Key, Intent] = field(default_factory=dict)
    applied: Mapping[str, Applied] = field(default_factory=dict)  # by owner, for those whose inventories have dates
    renames: tuple[Renamed, ...] = ()
    used: Mapping[str, Used] = field(default_factory=dict)  # by the name of an allocation

    def with_entries(self, owner: str, entries: Entries) -> Record:
        owners = {**self.owners, owner: entries}
        return replace(self, owners={name: held for name, held in owners.items() if held})

    def settled(self, live: State) -> Record:
        """The record with the intents of an unfinished run decided by what Slurm holds."""
        if not self.intents:
            return self
        entries = dict(self.owners.get(self.intent_owner, {}))
        for key, intent in self.intents.items():
            entry = intent.if_present if key in live else intent.if_absent
            entries.pop(key, None)
            if entry is None:
                continue
            claims = dict(entry.claims)
            for name, passed in intent.values.items():
                if key in live and live[key].get(name, "") in passed:
                    claims[name] = claims[name]._replace(wrote=live[key].get(name, ""))
            entries[key] = replace(entry, claims=claims)
        return replace(self.with_entries(self.intent_owner, entries), intent_owner="", intents={})

    def all_entries(self) -> Iterator[tuple[Key, Entry]]:
        """Of every owner, and then those that an unfinished run may leave."""
        for entries in self.owners.values():
            yield from entries.items()
        for key, intent in self.intents.items():
            yield from ((key, entry) for entry in (intent.if_present, intent.if_absent) if entry)

    def _fits_format_1(self) -> bool:
        return not (self.applied or self.renames or self.used) and all(
            key.kind in _KINDS_OF_FORMAT_1
            and (key.kind != PARTITION or all(name in _PARTITION_FIELDS_OF_FORMAT_1 for name in entry.claims))
            for key, entry in self.all_entries()
        )

    def to_json(self) -> dict[str, Any]:
        of_time = {
            "applied": {owner: applied.to_json() for owner, applied in self.applied.items()},
            "renames": self.renames,
            "used": self.used,
        }
        return {
            "format": 1 if self._fits_format_1() else FORMAT,
            "cluster": self.cluster,
            "owners": {
                owner: [{"object": key, **_entry_to_json(entries[key])} for key in sorted(entries)]
                for owner, entries in self.owners.items()
            },
            "exclusive": self.exclusive,
            "lines": self.lines,
            "features": self.features._asdict(),
            "intent_owner": self.intent_owner,
            "intents": [
                {
                    "object": key,
                    "if_present": intent.if_present and _entry_to_json(intent.if_present),
                    "if_absent": intent.if_absent and _entry_to_json(intent.if_absent),
                    "values": intent.values,
                }
                for key, intent in sorted(self.intents.items())
            ],
            **{name: part for name, part in of_time.items() if part},
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Record:
        """Raises KeyError, TypeError, AttributeError or ValueError if the data has another shape."""
        return cls(
            cluster=data["cluster"],
            owners={
                owner: {Key(*row["object"]): _entry_from_json(row) for row in rows}
                for owner, rows in data["owners"].items()
            },
            exclusive={owner: list(kinds) for owner, kinds in data["exclusive"].items()},
            lines=dict(data["lines"]),
            features=FeatureRecord(**data.get("features", {})),
            intent_owner=data["intent_owner"],
            intents={
                Key(*row["object"]): Intent(
                    None if row["if_present"] is None else _entry_from_json(row["if_present"]),
                    None if row["if_absent"] is None else _entry_from_json(row["if_absent"]),
                    {name: tuple(passed) for name, passed in row["values"].items()},
                )
                for row in data["intents"]
            },
            applied={owner: Applied.from_json(row) for owner, row in data.get("applied", {}).items()},
            renames=tuple(Renamed(*row) for row in data.get("renames", ())),
            used={name: Used(*map(dict, row)) for name, row in data.get("used", {}).items()},
        )


_BLANK = vars(Entry())


def _entry_to_json(entry: Entry) -> dict[str, Any]:
    return {name: value for name, value in vars(entry).items() if value != _BLANK[name]}


def _entry_from_json(row: Mapping[str, Any]) -> Entry:
    return Entry(
        **{
            **{name: value for name, value in row.items() if name != "object"},
            "claims": {name: Claim(*claim) for name, claim in row.get("claims", {}).items()},
            "references": tuple(Reference(Key(*holder), *rest) for holder, *rest in row.get("references", ())),
            "preferences": {name: tuple(earlier) for name, earlier in row.get("preferences", {}).items()},
        }
    )
