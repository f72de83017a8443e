"""One run in the history, as it is stored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._ledger.journal import Journal
from .._ledger.statuses import NEWLY_APPLIED
from .._model.objects import GENERATED_KINDS, NAME, Key, State
from .._plan.change import CREATE, REMOVE, Change

FORMAT = 1
APPLIED, FAILED, INTERRUPTED = "applied", "failed", "interrupted"
CLOCK_SLACK = 60  # seconds by which the clocks of slurmdbd and of the controller may differ


@dataclass(frozen=True)
class Run:
    id: str
    began: int
    who: str  # on the control node
    login: str  # on the controller: who has used sudo
    actor: str  # the name under which slurmdbd logs its commands
    commit: str
    owner: str
    plan_id: str
    changes: Sequence[Change] = ()
    entries: Sequence[Mapping[str, Any]] = ()  # of the ledger, as a result has them once they are done
    usage: Sequence[Mapping[str, Any]] = ()
    after_transaction: int = 0  # slurmdbd's newest as it began; 0 if there was none for a while
    last_transaction: int | None = None  # None unless it came to its end
    ended: int = 0  # or when it last sent a command
    outcome: str = INTERRUPTED
    not_done: Sequence[Change] = ()

    def settled(self, live: State, journal: Journal | None) -> Run:
        """For one that did not come to its end: with only what Slurm and the journal show that it has done."""
        done, not_done = [], []
        for change in self.changes:
            part, rest = _split(change, live)
            done += [part] if part else []
            not_done += [rest] if rest else []
        postings = journal.postings_of(self.owner) if journal else {}
        held = {entry_id for entry_id, posting in postings.items() if posting.applied}
        entries = [entry for entry in self.entries if (entry["id"] in held) == (entry["status"] == NEWLY_APPLIED)]
        usage = self.usage if len(entries) == len(self.entries) else ()
        return replace(self, changes=done, not_done=not_done, entries=entries, usage=usage)

    def to_json(self) -> dict[str, Any]:
        lists = {name: [_change_to_json(change) for change in getattr(self, name)] for name in ("changes", "not_done")}
        return {"format": FORMAT, **vars(self), **lists}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Run:
        """Raises KeyError, TypeError or ValueError if the data has another shape."""
        lists = {name: [_change_from_json(row) for row in data[name]] for name in ("changes", "not_done")}
        return cls(**{**{name: value for name, value in data.items() if name != "format"}, **lists})


def _split(change: Change, live: State) -> tuple[Change | None, Change | None]:
    """The part that is made, and the rest. Slurm does not show the features' files, so those count as not made."""
    if change.key.kind in GENERATED_KINDS:
        return None, change
    now = live.get(change.key)
    if change.action == REMOVE:
        return (change, None) if now is None else (None, change)
    if now is None:
        return None, change
    made = [name for name, value in change.after.items() if now.get(name, "") == value or name == NAME]
    rest = [name for name in change.after if name not in made]
    part = _with_only(change, made) if made or change.action == CREATE else None
    return part, _with_only(change, rest) if rest else None


def _with_only(change: Change, names: Sequence[str]) -> Change:
    before = {name: change.before[name] for name in names if name in change.before}
    return replace(change, before=before, after={name: change.after[name] for name in names})


def _change_to_json(change: Change) -> dict[str, Any]:
    return {"object": change.key, **{name: value for name, value in vars(change).items() if name != "key"}}


def _change_from_json(row: Mapping[str, Any]) -> Change:
    lists = (tuple(row["notes"]), tuple(row["hand_edits"]), tuple(row.get("due", ())))
    return Change(Key(*row["object"]), row["action"], dict(row["before"]), dict(row["after"]), *lists)
