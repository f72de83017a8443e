"""What a ledger asks for, given the journal."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._model.dates import stamp
from .._model.errors import BadValue, Path, Problem, listed
from .._model.objects import Key
from .._model.renaming import NewNames, renamed
from .entries import LIMIT, USAGE, Entry, Ledger
from .job_choice import not_theirs
from .journal import Booking, Journal, Posting
from .pricing import Pricer
from .statuses import APPLIED, CLOSED, LOST, PENDING, REVERSING

# What a message calls the fields of an entry whose own names would mean nothing to its author.
_FIELD_WORDS = {"sign": "direction", "share": "amount", "seconds": "amount", "target": "association"}
_ROUNDING = 1e-9


class Item(NamedTuple):
    """An entry of the ledger, or one that only the journal still has."""

    id: str
    status: str
    posting: Posting
    path: Path = ()

    @property
    def method(self) -> str:
        return self.posting.entry.method

    @property
    def is_open(self) -> bool:
        return self.status in (PENDING, REVERSING)


@dataclass(frozen=True)
class LedgerPlan:
    journal: Journal
    owner: str
    items: tuple[Item, ...]
    problems: tuple[Problem, ...]

    def open(self, method: str) -> list[Item]:
        return [item for item in self.items if item.is_open and item.method == method]

    def with_status(self, status: str) -> list[Item]:
        return [item for item in self.items if item.status == status]

    @property
    def digest(self) -> str:
        """For the plan id. It leaves out the amounts, which decay. Empty if usage does not change."""
        # When a rename carries usage depends on the queue. The policy's part covers the rename.
        entries = [item for item in self.open(USAGE) if not item.posting.carry]
        rows = [[item.status, item.posting.entry.to_json(), item.posting.run] for item in entries]
        if not rows:
            return ""
        text = "".join(sorted(json.dumps(row, sort_keys=True) for row in rows))
        return hashlib.sha256(text.encode()).hexdigest()[:8]

    def journal_before_policy(self, now: int) -> Journal:
        """With the limits booked, and with the prices as they are before the policy changes what they depend on.

        A limit is written as an absolute value on every run, so booking it takes no more than this.
        """
        transfers: dict[str, Booking | None] = {}
        for item in self.open(LIMIT):
            transfers[item.id] = item.posting.price._replace(at=now) if item.status == PENDING else None
        journal = self._with_prices(self.journal, LIMIT).booked(self.owner, LIMIT, transfers, now)
        if self.open(USAGE):
            return self._with_prices(journal, USAGE)
        return journal

    def journal_before_usage(self) -> Journal:
        """With the prices of the entries that are about to change usage."""
        return self._with_prices(self.journal, USAGE)

    def _with_prices(self, journal: Journal, method: str) -> Journal:
        """With the postings of one method's entries, and without those that were only priced and are gone."""
        stored = journal.postings_of(self.owner)
        kept = {name: one for name, one in stored.items() if one.applied or one.carry or one.entry.method != method}
        planned = {item.id: item.posting for item in self.items if item.method == method}
        return journal.with_postings(self.owner, {**kept, **planned})


def needs_price(entry: Entry, posting: Posting | None) -> bool:
    """A job's price stands for as long as its entry is the same. Any other entry is priced until it is applied."""
    if posting is None:
        return True
    if posting.applied:
        return False
    return not entry.job or posting.entry != entry.as_journalled()


def plan_ledger(
    ledger: Ledger, journal: Journal, owner: str, pricer: Pricer | None, methods: Collection[str]
) -> LedgerPlan:
    """For the entries of these methods. `pricer` may be None if no entry needs a price."""
    postings = {name: posting for name, posting in journal.postings_of(owner).items() if not posting.carry}
    applied = {name: one for name, one in postings.items() if one.applied and one.entry.method in methods}
    items, problems = [], list(ledger.problems)
    for name, entry in ledger.entries.items():
        if entry.method not in methods and name not in applied:
            continue
        try:
            posting = postings.get(name)
            if pricer and needs_price(entry, posting):
                posting = pricer.posting(entry)
            if posting is not None:
                items.append(Item(name, _status(entry, posting, ledger.new_names), posting, entry.path))
        except BadValue as error:
            problems.append(Problem(entry.path, f"{name}: {error}"))
    for name, posting in applied.items():
        if name not in ledger.entries and name not in ledger.unreadable:
            items.append(Item(name, CLOSED if posting.closed else REVERSING, posting))
    problems += _over_refunded(items, journal, owner)
    return LedgerPlan(journal, owner, tuple(items), tuple(problems))


def _status(entry: Entry, posting: Posting, names: NewNames) -> str:
    whose = posting.whose, renamed(posting.whose, names)
    edited = _edited_fields(entry, posting, whose)
    if edited:
        when = stamp(min(booking.at for booking in posting.applied.values()))
        what = listed(dict.fromkeys(_FIELD_WORDS.get(name, name) for name in edited))
        raise BadValue(
            f"this entry was applied on {when}, and has since been edited ({what}). Undo the edit. To correct the "
            "entry, give it a new id: the old one is then reversed."
        )
    if entry.user and not posting.applied and entry.user not in (key.user for key in whose):
        raise BadValue(not_theirs(entry, posting.whose.user))
    if not posting.is_complete:
        return PENDING
    return LOST if posting.is_lost else APPLIED


def _edited_fields(entry: Entry, posting: Posting, whose: Collection[Key]) -> list[str]:
    old, new = posting.entry.to_json(), entry.to_json()
    edited = {name for name in {*old, *new} if old.get(name) != new.get(name)}
    if posting.entry.target and entry.target in whose:
        edited.discard("target")  # the name of today is no edit
    return sorted(edited)


def _over_refunded(items: Sequence[Item], journal: Journal, owner: str) -> Iterator[Problem]:
    """The refunds for one run, those of other owners too, must not add up to more than it cost."""
    standing = [item.posting for item in items if item.status != REVERSING]
    for other, postings in journal.owners.items():
        if other != owner:
            standing += [posting for posting in postings.values() if posting.applied]
    by_run: defaultdict[str, list[Posting]] = defaultdict(list)
    for posting in standing:
        if posting.run and posting.entry.is_refund:
            by_run[posting.run].append(posting)

    for item in items:
        if item.status != PENDING or not item.posting.entry.is_refund:
            continue
        refunds = by_run[item.posting.run]
        total = sum(posting.share for posting in refunds)
        if total > 1 + _ROUNDING:
            names = listed(posting.entry.id for posting in refunds)
            run = f"this run of {item.posting.whose.user}'s job"
            message = f"the refunds for {run} ({names}) come to {total:.1%} of what it cost. Lower them."
            yield Problem(item.path, f"{item.id}: {message}")
