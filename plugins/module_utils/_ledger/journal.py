"""The journal: what each entry was priced at, and what was really applied to each of Slurm's two usage files."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Optional

from .._model.objects import ASSOCIATION, QOS, Key
from .entries import LIMIT

# 2 added the copy beside the usage files, and the fields of Booking and Posting that have defaults in from_json.
FORMAT = 2
ASSOC_USAGE, QOS_USAGE = BOOKS = ("assoc_usage", "qos_usage")

# RAW, WALL and the names of TRES: signed seconds.
Amounts = Mapping[str, float]


def book_of(key: Key) -> str:
    return QOS_USAGE if key.kind == QOS else ASSOC_USAGE


class Booking(NamedTuple):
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
        lines = {Key(*key): {name: float(value) for name, value in amounts.items()} for key, amounts in data["lines"]}
        times = int(data["as_of"]), int(data["at"]), int(data["last_reset"])
        return cls(lines, *times, data.get("number", ""), data.get("half_life"), data.get("lost", False))


@dataclass(frozen=True)
class Posting:
    entry: Mapping[str, Any]
    price: Booking
    arithmetic: tuple[str, ...] = ()
    run: str = ""  # for a job: its raw id and start
    share: float = 0  # of that run
    applied: Mapping[str, Booking] = field(default_factory=dict)  # by book; for method limit, under "limit"
    user: str = ""  # for a job: whose it was when it was priced
    closed: bool = False  # ledger_closed_before has made it final

    @property
    def is_complete(self) -> bool:
        return self.applied.keys() >= ({LIMIT} if self.entry["method"] == LIMIT else set(BOOKS))

    @property
    def is_lost(self) -> bool:
        return any(booking.lost for booking in self.applied.values())

    @property
    def whose(self) -> Key:
        """Its association or account, by today's name. For a job whose association is gone, that association."""
        key = self.price.association or Key(*self.entry["target"])
        return Key(ASSOCIATION, key.name, self.user) if self.user and not key.user else key

    def to_json(self) -> dict[str, Any]:
        applied = {book: booking.to_json() for book, booking in self.applied.items()}
        return {**vars(self), "price": self.price.to_json(), "applied": applied}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Posting:
        applied = {book: Booking.from_json(booking) for book, booking in data["applied"].items()}
        price = Booking.from_json(data["price"])
        added = data.get("user", ""), data.get("closed", False)
        return cls(dict(data["entry"]), price, tuple(data["arithmetic"]), data["run"], data["share"], applied, *added)


class Move(NamedTuple):
    """That an entry was applied to a usage file."""

    owner: str
    entry: str
    book: str
    at: int


# For one book: the id of each entry, with what is applied for it, or None if it is reversed.
Transfers = Mapping[str, Optional[Booking]]


@dataclass(frozen=True)
class Journal:
    cluster: str
    owners: Mapping[str, Mapping[str, Posting]] = field(default_factory=dict)
    reversed: tuple[Mapping[str, Any], ...] = ()  # a log, for people
    paused: bool = False  # a run has stopped slurmctld, and not yet seen it start
    intent_owner: str = ""
    intents: Mapping[str, Transfers] = field(default_factory=dict)  # by book
    format: int = FORMAT  # that it was read in

    def postings(self) -> Iterator[Posting]:
        """Of every owner."""
        for held in self.owners.values():
            yield from held.values()

    def mapped(self, change: Callable[[Posting], Posting | None]) -> Journal:
        """With each posting changed, or dropped for None."""
        journal = self
        for owner, held in self.owners.items():
            changed = {name: change(posting) for name, posting in held.items()}
            journal = journal.with_postings(owner, {name: posting for name, posting in changed.items() if posting})
        return journal

    def moves(self) -> set[Move]:
        return {
            Move(owner, name, book, booking.at)
            for owner, held in self.owners.items()
            for name, posting in held.items()
            for book, booking in posting.applied.items()
            if book in BOOKS
        }

    def closed_before(self, owner: str, date: int) -> Journal:
        """With what the owner applied before that date marked as final, which it stays without the date."""
        postings = dict(self.owners.get(owner, {}))
        for name, posting in postings.items():
            if posting.is_complete and max(booking.at for booking in posting.applied.values()) < date:
                postings[name] = replace(posting, closed=True)
        return self.with_postings(owner, postings)

    def with_postings(self, owner: str, postings: Mapping[str, Posting]) -> Journal:
        return replace(self, owners={name: held for name, held in {**self.owners, owner: postings}.items() if held})

    def booked(self, owner: str, book: str, transfers: Transfers, now: int) -> Journal:
        postings, log = dict(self.owners.get(owner, {})), list(self.reversed)
        for name, booking in transfers.items():
            old = postings.pop(name)
            applied = {other: held for other, held in {**old.applied, book: booking}.items() if held is not None}
            if applied:
                postings[name] = replace(old, applied=applied)
            else:
                log.append({"owner": owner, "entry": old.entry, "at": now})
        return replace(self.with_postings(owner, postings), reversed=tuple(log))

    def settled(self, still_staged: Collection[str], now: int) -> Journal:
        """Decide the open intents. A book's staged file is there exactly if it was not renamed into place."""
        journal = self
        for book, transfers in self.intents.items():
            if book not in still_staged:
                journal = journal.booked(self.intent_owner, book, transfers, now)
        return replace(journal, intent_owner="", intents={})

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "format": FORMAT,
            "owners": {
                owner: {name: one.to_json() for name, one in held.items()} for owner, held in self.owners.items()
            },
            "intents": {
                book: {name: booking and booking.to_json() for name, booking in transfers.items()}
                for book, transfers in self.intents.items()
            },
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Journal:
        """Raises KeyError, TypeError, AttributeError or ValueError if the data has another shape."""
        return cls(
            data["cluster"],
            {
                owner: {name: Posting.from_json(one) for name, one in held.items()}
                for owner, held in data["owners"].items()
            },
            tuple(data["reversed"]),
            data["paused"],
            data["intent_owner"],
            {
                book: {name: booking and Booking.from_json(booking) for name, booking in transfers.items()}
                for book, transfers in data["intents"].items()
            },
            data["format"],
        )
