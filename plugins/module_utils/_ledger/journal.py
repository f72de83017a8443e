"""The journal: what each entry was priced at, and what was really applied to each of Slurm's two usage files.

It holds a posting for each entry. A posting has one booking as its price, and one for each file that it is applied to.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Optional

from .._model.objects import ASSOCIATION, QOS, Key
from .._model.serial import serializable
from .entries import LIMIT, Entry

# 2 added the copy beside the usage files, and the fields of Booking and Posting that have defaults in from_json.
FORMAT = 2

# In the state directory.
JOURNAL_FILE = "journal.json"
# In StateSaveLocation. The journal's copy ends like the usage files, so that `cp *_usage` takes all three.
ASSOC_USAGE, QOS_USAGE = USAGE_FILES = ("assoc_usage", "qos_usage")
JOURNAL_COPY = "slurm_policy_usage"

# RAW, WALL and the names of TRES: signed seconds.
Amounts = Mapping[str, float]


def usage_file_of(key: Key) -> str:
    return QOS_USAGE if key.kind == QOS else ASSOC_USAGE


class Booking(NamedTuple):
    """Amounts of usage, with all that it takes to tell later what is left of them."""

    lines: Mapping[Key, Amounts]
    as_of: int  # the time that the amounts are decayed to; 0 for the moment at which they are applied
    at: int  # when it was made. A later manual reset makes it void.
    last_reset: int  # Slurm's own, at that time. Another one makes it void.
    number: str = ""  # the id of its association; empty if that is not known yet
    half_life: int | None = None  # at that time, if that is known
    lost: bool = False  # Slurm no longer holds it, so there is nothing to reverse

    @property
    def association(self) -> Key | None:
        """The association or account that it is for. Its other lines are for QOS."""
        return next((key for key in self.lines if key.kind != QOS), None)

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "lines": list(self.lines.items())}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Booking:
        lines = {}
        for key, amounts in data["lines"]:
            lines[Key(*key)] = {name: float(value) for name, value in amounts.items()}
        return cls(
            lines,
            as_of=int(data["as_of"]),
            at=int(data["at"]),
            last_reset=int(data["last_reset"]),
            number=data.get("number", ""),
            half_life=data.get("half_life"),
            lost=data.get("lost", False),
        )


class Carry(NamedTuple):
    """The usage of an association that a rename removes."""

    amounts: Amounts
    to: Key
    holders: tuple[Key, ...]  # that association and the accounts above it, as far as they exist. The first has it.

    @classmethod
    def from_json(cls, data: Sequence[Any]) -> Carry:
        amounts, to, holders = data
        return cls(
            {name: float(value) for name, value in amounts.items()}, Key(*to), tuple(Key(*key) for key in holders)
        )


@dataclass(frozen=True)
class Posting:
    """What the journal holds for one entry."""

    entry: Entry  # as it was priced
    price: Booking
    arithmetic: tuple[str, ...] = ()  # how the price came about, for people
    run: str = ""  # for a job: its raw id and start
    share: float = 0  # of that run
    applied: Mapping[str, Booking] = field(default_factory=dict)  # by usage file; for method limit, under "limit"
    user: str = ""  # for a job: whose it was when it was priced
    closed: bool = False  # ledger_closed_before has made it final
    carry: Carry | None = None  # if no entry of the inventory has asked for it, but a rename

    @property
    def kind(self) -> str:
        if self.carry:
            return "rename"
        return "refund" if self.entry.is_refund else "charge"

    @property
    def is_complete(self) -> bool:
        if self.entry.method == LIMIT:
            return LIMIT in self.applied
        return all(usage_file in self.applied for usage_file in USAGE_FILES)

    @property
    def is_lost(self) -> bool:
        return any(booking.lost for booking in self.applied.values())

    @property
    def whose(self) -> Key:
        """Its association or account, by today's name. For a job whose association is gone, that association."""
        key = self.price.association or self.entry.target
        if key is None:
            raise ValueError(f"the posting of {self.entry.id} is for nobody")
        if self.user and not key.user:
            return Key(ASSOCIATION, key.name, self.user)
        return key

    def to_json(self) -> dict[str, Any]:
        applied = {usage_file: booking.to_json() for usage_file, booking in self.applied.items()}
        data = {**vars(self), "entry": self.entry.to_json(), "price": self.price.to_json(), "applied": applied}
        return {name: value for name, value in data.items() if value is not None}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Posting:
        return cls(
            entry=Entry.from_json(data["entry"]),
            price=Booking.from_json(data["price"]),
            arithmetic=tuple(data["arithmetic"]),
            run=data["run"],
            share=data["share"],
            applied={usage_file: Booking.from_json(booking) for usage_file, booking in data["applied"].items()},
            user=data.get("user", ""),
            closed=data.get("closed", False),
            carry=Carry.from_json(data["carry"]) if data.get("carry") else None,
        )


class Move(NamedTuple):
    """That an entry was applied to a usage file."""

    owner: str
    entry: str
    usage_file: str
    at: int


# For one usage file: the id of each entry, with what is applied for it, or None if it is reversed.
Transfers = Mapping[str, Optional[Booking]]


@serializable
@dataclass(frozen=True)
class Journal:
    cluster: str
    owners: Mapping[str, Mapping[str, Posting]] = field(default_factory=dict)  # each with its postings, by entry id
    reversed: tuple[Mapping[str, Any], ...] = ()  # a log, for people
    restarting: bool = False  # a run has stopped slurmctld, and not yet seen it start
    intent_owner: str = ""
    intents: Mapping[str, Transfers] = field(default_factory=dict)  # what a run is about to apply, by usage file
    format: int = FORMAT  # that it was read in

    def postings_of(self, owner: str) -> Mapping[str, Posting]:
        return self.owners.get(owner, {})

    def postings(self) -> Iterator[Posting]:
        """Of every owner."""
        for postings in self.owners.values():
            yield from postings.values()

    def moves(self) -> set[Move]:
        moves = set()
        for owner, postings in self.owners.items():
            for entry_id, posting in postings.items():
                for usage_file in posting.applied.keys() & USAGE_FILES:
                    moves.add(Move(owner, entry_id, usage_file, posting.applied[usage_file].at))
        return moves

    def with_postings(self, owner: str, postings: Mapping[str, Posting]) -> Journal:
        """With these in place of all that the owner had. An owner without postings is left out."""
        owners = {**self.owners, owner: postings}
        return replace(self, owners={name: held for name, held in owners.items() if held})

    def with_intents(self, owner: str, intents: Mapping[str, Transfers]) -> Journal:
        return replace(self, intent_owner=owner, intents=intents)

    def mapped(self, change: Callable[[Posting], Posting | None]) -> Journal:
        """With each posting changed, or dropped for None."""
        journal = self
        for owner, postings in self.owners.items():
            changed = {entry_id: change(posting) for entry_id, posting in postings.items()}
            kept = {entry_id: posting for entry_id, posting in changed.items() if posting}
            journal = journal.with_postings(owner, kept)
        return journal

    def closed_before(self, owner: str, date: int) -> Journal:
        """With what the owner applied before that date marked as final, which it stays without the date."""
        postings = dict(self.postings_of(owner))
        for entry_id, posting in postings.items():
            if posting.is_complete and max(booking.at for booking in posting.applied.values()) < date:
                postings[entry_id] = replace(posting, closed=True)
        return self.with_postings(owner, postings)

    def booked(self, owner: str, place: str, transfers: Transfers, now: int) -> Journal:
        """With the transfers applied to one place: a usage file, or "limit". What is wholly reversed is logged."""
        postings, log = dict(self.postings_of(owner)), list(self.reversed)
        for entry_id, booking in transfers.items():
            posting = postings.pop(entry_id)
            applied = dict(posting.applied)
            if booking is None:
                applied.pop(place, None)
            else:
                applied[place] = booking
            if applied:
                postings[entry_id] = replace(posting, applied=applied)
            else:
                log.append({"owner": owner, "entry": posting.entry.to_json(), "at": now})
        return replace(self.with_postings(owner, postings), reversed=tuple(log))

    def settled(self, still_staged: Collection[str], now: int) -> Journal:
        """Decide the open intents. A staged usage file is there exactly if it was not renamed into place."""
        journal = self
        for usage_file, transfers in self.intents.items():
            if usage_file not in still_staged:
                journal = journal.booked(self.intent_owner, usage_file, transfers, now)
        return journal.with_intents("", {})

    def to_json(self) -> dict[str, Any]:
        return {
            "cluster": self.cluster,
            "owners": {owner: _all_to_json(postings) for owner, postings in self.owners.items()},
            "reversed": self.reversed,
            "paused": self.restarting,
            "intent_owner": self.intent_owner,
            "intents": {usage_file: _all_to_json(transfers) for usage_file, transfers in self.intents.items()},
            "format": FORMAT,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Journal:
        """Raises KeyError, TypeError, AttributeError or ValueError if the data has another shape."""
        return cls(
            cluster=data["cluster"],
            owners={owner: _postings_from_json(postings) for owner, postings in data["owners"].items()},
            reversed=tuple(data["reversed"]),
            restarting=data["paused"],
            intent_owner=data["intent_owner"],
            intents={usage_file: _transfers_from_json(one) for usage_file, one in data["intents"].items()},
            format=data["format"],
        )


def _all_to_json(by_entry: Mapping[str, Posting | Booking | None]) -> dict[str, Any]:
    return {entry_id: value.to_json() if value else None for entry_id, value in by_entry.items()}


def _postings_from_json(data: Mapping[str, Any]) -> dict[str, Posting]:
    return {entry_id: Posting.from_json(posting) for entry_id, posting in data.items()}


def _transfers_from_json(data: Mapping[str, Any]) -> Transfers:
    return {entry_id: Booking.from_json(booking) if booking else None for entry_id, booking in data.items()}
