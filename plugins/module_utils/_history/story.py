"""The events of a history: the runs, and between them the changes that were made by hand."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from .._kinds.registry import KINDS, references
from .._model.names import lower
from .._model.objects import ACCOUNT, ASSOCIATION, NAME, PARTITION, USER, Key
from .._plan.change import Change
from .run import APPLIED, CLOCK_SLACK, Run
from .transactions import Transaction

Event = dict[str, Any]


class Subject(NamedTuple):
    name: str  # empty for everything
    kind: str = ""

    @classmethod
    def of(cls, text: str) -> Subject:
        """`long`, or `qos:long` where an account or a user has that name too."""
        kind, colon, name = lower(text.strip()).partition(":")
        return cls(name, kind) if colon and kind in KINDS else cls(lower(text.strip()))

    def is_among(self, keys: Iterable[Key]) -> bool:
        parts = (part for key in keys for part in parts_of(key))
        return any(not self.name or (lower(part.name) == self.name and self.kind in ("", part.kind)) for part in parts)

    def concerns(self, change: Change) -> bool:
        """Also a change that names it anew, or no longer, as the grant of a QOS does."""
        if self.is_among([change.key]):
            return True
        if change.key.kind not in KINDS:
            return False
        if NAME in change.before:  # a user's rename, which has no other field
            return self.is_among([change.key._replace(name=change.before[NAME])])
        old, new = (set(references(change.key, values, with_loose=True)) for values in (change.before, change.after))
        return self.is_among(other for __, __, other in old ^ new)


def parts_of(key: Key) -> list[Key]:
    if key.kind != ASSOCIATION:
        return [key]
    return [Key(ACCOUNT, key.name), Key(USER, key.user), *([Key(PARTITION, key.partition)] if key.partition else [])]


def events_of(subject: Subject, runs: Sequence[Run], transactions: Iterable[Transaction]) -> list[Event]:
    """Oldest first."""
    timed = []
    for run in runs:
        part = _part_about(subject, run)
        if part.changes or part.entries or (part.not_done and not subject.name):
            timed.append(((run.began, run.after_transaction + 0.5), _of_run(part)))
    for one in transactions:
        is_mentioned = subject.is_among(one.mentions)
        objects = [key for key in one.objects if is_mentioned or subject.is_among([key])]
        if objects and not any(_is_by(run, one) for run in runs):
            timed.append(((one.row.time, one.row.id), _by_hand(one._replace(objects=objects))))
    return [event for __, event in sorted(timed, key=lambda pair: pair[0])]


def _is_by(run: Run, transaction: Transaction) -> bool:
    """slurmdbd knows only who sent a command. What the same user does by hand during a run counts as the run's."""
    row = transaction.row
    if row.actor != run.actor or row.id <= run.after_transaction or row.time < run.began - CLOCK_SLACK:
        return False
    if run.last_transaction is None:
        return row.time <= run.ended
    return row.id <= run.last_transaction and row.time <= run.ended + CLOCK_SLACK  # a restored database repeats ids


def _part_about(subject: Subject, run: Run) -> Run:
    def whose(row: Any) -> Key:
        return Key(ASSOCIATION, row["account"], row["user"]) if row["user"] else Key(ACCOUNT, row["account"])

    return replace(
        run,
        changes=[change for change in run.changes if subject.concerns(change)],
        not_done=[change for change in run.not_done if subject.concerns(change)],
        entries=[entry for entry in run.entries if subject.is_among([whose(entry)])],
        usage=[row for row in run.usage if subject.is_among([Key.described(row)])],
    )


def _local(time: int) -> str:
    return datetime.fromtimestamp(time).astimezone().isoformat()


def _of_run(run: Run) -> Event:
    return {
        "source": "run",
        "time": _local(run.began),
        "who": run.who or run.login,
        "login": run.login,
        "commit": run.commit,
        "owner": run.owner,
        "plan_id": run.plan_id,
        "outcome": run.outcome,
        "changes": [change.to_json() for change in run.changes],
        "ledger": {"entries": list(run.entries), "usage": list(run.usage)},
        "not_done": [change.to_json() for change in run.not_done] if run.outcome != APPLIED else [],
    }


def _by_hand(transaction: Transaction) -> Event:
    row = transaction.row
    return {
        "source": "by_hand",
        "time": _local(row.time),
        "who": row.actor,
        "transaction": row.id,
        "action": transaction.action,
        "objects": [key.describe() for key in transaction.objects],
        "details": transaction.details,
    }


def names_in(runs: Sequence[Run], transactions: Sequence[Transaction]) -> Iterator[Key]:
    for run in runs:
        yield from (part for change in run.changes for part in parts_of(change.key))
    for one in transactions:
        yield from (part for key in one.objects for part in parts_of(key))
