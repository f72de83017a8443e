"""What a ledger asks for, given the journal."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .._model.errors import BadValue, Path, Problem, listed
from .entries import LIMIT, USAGE, Entry, Ledger, stamp
from .journal import Journal, Posting
from .pricing import Pricer, not_theirs

PENDING, APPLIED, REVERSING, CLOSED, LOST = "to_apply", "applied", "to_reverse", "closed", "lost"


class Item(NamedTuple):
    id: str
    status: str
    posting: Posting
    path: Path = ()

    @property
    def method(self) -> str:
        return str(self.posting.entry["method"])

    @property
    def is_open(self) -> bool:
        return self.status in (PENDING, REVERSING)


@dataclass
class LedgerPlan:
    items: list[Item] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def open(self, method: str) -> list[Item]:
        return [item for item in self.items if item.is_open and item.method == method]

    @property
    def digest(self) -> str:
        """For the plan id. It leaves out the amounts, which decay. Empty if usage does not change."""
        content = sorted(
            json.dumps([item.status, item.posting.entry, item.posting.run], sort_keys=True) for item in self.open(USAGE)
        )
        return hashlib.sha256("".join(content).encode()).hexdigest()[:8] if content else ""

    def priced(self, journal: Journal, owner: str, method: str) -> Journal:
        """The journal with the prices of one method's entries, and without those that were only priced and are gone."""
        held = journal.owners.get(owner, {})
        kept = {name: one for name, one in held.items() if one.applied or one.entry["method"] != method}
        return journal.with_postings(
            owner, {**kept, **{one.id: one.posting for one in self.items if one.method == method}}
        )


def needs_price(entry: Entry, posting: Posting | None) -> bool:
    return posting is None or not (posting.applied or (entry.job and posting.entry == entry.content))


def plan_ledger(
    ledger: Ledger, journal: Journal, owner: str, pricer: Pricer | None, methods: Collection[str]
) -> LedgerPlan:
    """For the entries of these methods. `pricer` may be None if no entry needs a price."""
    plan, postings = LedgerPlan(problems=list(ledger.problems)), journal.owners.get(owner, {})
    for name, entry in ledger.entries.items():
        posting = postings.get(name)
        if entry.method not in methods and not (posting and posting.applied and posting.entry["method"] in methods):
            continue
        try:
            if pricer and needs_price(entry, posting):
                posting = pricer.posting(entry)
            if posting is not None:
                plan.items.append(Item(name, _status(entry, posting), posting, entry.path))
        except BadValue as error:
            plan.problems.append(Problem(entry.path, f"{name}: {error}"))
    for name, posting in postings.items():
        dropped = name not in ledger.entries and name not in ledger.unreadable
        if dropped and posting.applied and posting.entry["method"] in methods:
            plan.items.append(Item(name, CLOSED if posting.closed else REVERSING, posting))
    plan.problems += _over_refunded(plan, {name: held for name, held in journal.owners.items() if name != owner})
    return plan


def _status(entry: Entry, posting: Posting) -> str:
    content = entry.content
    names = sorted(name for name in {*posting.entry, *content} if posting.entry.get(name) != content.get(name))
    if entry.target == posting.whose and "target" in posting.entry:  # the user's name of today is no edit
        names = [name for name in names if name != "target"]
    if names:
        words = {"sign": "direction", "share": "amount", "seconds": "amount", "target": "association"}
        when = stamp(min(one.at for one in posting.applied.values()))
        what = listed(dict.fromkeys(words.get(name, name) for name in names))
        raise BadValue(
            f"this entry was applied on {when}, and has since been edited ({what}). Undo the edit. To correct the "
            "entry, give it a new id: the old one is then reversed."
        )
    if entry.user and not posting.applied and entry.user != posting.whose.user:
        raise BadValue(not_theirs(entry, posting.whose.user))
    if not posting.is_complete:
        return PENDING
    return LOST if posting.is_lost else APPLIED


def _over_refunded(plan: LedgerPlan, others: Mapping[str, Mapping[str, Posting]]) -> Iterator[Problem]:
    """The refunds for one run must not add up to more than it cost."""
    refunds: defaultdict[str, list[Posting]] = defaultdict(list)
    mine = [item.posting for item in plan.items if item.status != REVERSING]
    for posting in [*mine, *(one for held in others.values() for one in held.values() if one.applied)]:
        if posting.run and posting.entry["sign"] < 0:
            refunds[posting.run].append(posting)
    for item in plan.items:
        same = refunds.get(item.posting.run, []) if item.status == PENDING and item.posting.entry["sign"] < 0 else []
        total = sum(posting.share for posting in same)
        if total > 1 + 1e-9:
            names = listed(posting.entry["id"] for posting in same)
            run = f"this run of {item.posting.whose.user}'s job"
            message = f"the refunds for {run} ({names}) come to {total:.1%} of what it cost. Lower them."
            yield Problem(item.path, f"{item.id}: {message}")


def with_limits_booked(plan: LedgerPlan, journal: Journal, owner: str, now: int) -> Journal:
    """A limit is written as an absolute value on every run, so booking it needs no more than this."""
    transfers = {
        item.id: item.posting.price._replace(at=now) if item.status == PENDING else None for item in plan.open(LIMIT)
    }
    return plan.priced(journal, owner, LIMIT).booked(owner, LIMIT, transfers, now)
