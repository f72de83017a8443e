"""What a run tells about the ledger: `ledger` in the modules' results."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from .._model.objects import Key
from .plan import Item
from .statuses import NEWLY_APPLIED, PENDING, REVERSED, REVERSING

_ONCE_DONE = {PENDING: NEWLY_APPLIED, REVERSING: REVERSED}


@dataclass(frozen=True)
class UsageChange:
    """The raw usage of an association or an account, as far as it can be told beforehand."""

    key: Key
    before: int
    after: int


@dataclass(frozen=True)
class LedgerReport:
    entries: tuple[Item, ...] = ()
    usage: tuple[UsageChange, ...] = ()
    restarts: bool = False  # the plan needs a restart of slurmctld
    restarted: bool = False  # slurmctld has been stopped
    backup: str = ""  # the folder with the usage files as they were
    restart_seconds: float | None = None  # known once slurmctld answers again

    def with_done(self, method: str) -> LedgerReport:
        """After the open entries of one method have been applied or reversed."""
        entries = []
        for item in self.entries:
            is_done = item.is_open and item.method == method
            entries.append(item._replace(status=_ONCE_DONE[item.status]) if is_done else item)
        return replace(self, entries=tuple(entries))

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = {
            "entries": [_described(item) for item in self.entries],
            "usage": [{**row.key.describe(), "before": row.before, "after": row.after} for row in self.usage],
            "restarts": self.restarts,
        }
        if self.restarted:
            data["restarted"] = True
        if self.backup:
            data["backup"] = self.backup
        if self.restart_seconds is not None:
            data["pause_seconds"] = self.restart_seconds
        return data


def _described(item: Item) -> dict[str, Any]:
    entry, whose = item.posting.entry, item.posting.whose
    return {
        "id": item.id,
        "status": item.status,
        "method": item.method,
        "kind": item.posting.kind,
        "for": f"job {entry.job}" if entry.job else str(whose),
        "user": whose.user,
        "account": whose.name,
        "reason": entry.reason,
        "arithmetic": list(item.posting.arithmetic),
    }
