"""A preview, read as drift: what somebody changed by hand, and what the inventory has that is not yet applied."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..module_utils._kinds.association import DELTAS
from ..module_utils._ledger.statuses import LOST
from ..module_utils._model.declared import DUE, OVERDUE
from ..module_utils._model.objects import USER, Key
from ..module_utils._plan.change import CREATE, MODIFY, RELEASE, REMOVE
from .terminal import first_lines
from .wording import Change, field_changes, field_names

_MOST_LINES = 50  # under each title
_HEADLINE = "The cluster differs from the inventory. Each arrow leads from what Slurm holds to what an apply would set."
# By the action that an apply would take. It would create what was removed by hand.
_BY_HAND = {CREATE: "was removed", REMOVE: "was added"}
_UNAPPLIED = {CREATE: "is to be created", REMOVE: "is to be removed", RELEASE: "is to be released"}


@dataclass(frozen=True)
class _Drift:
    """A line for each difference. The fields are the keys of `drift` in the result."""

    hand_edits: list[str]
    unapplied: list[str]
    lost: list[str]


def as_drift(result: dict[str, Any]) -> dict[str, Any]:
    """A preview's result with `drift` added. It has failed if there is any drift."""
    if "changes" not in result:
        return result
    drift = _Drift(hand_edits=[], unapplied=[], lost=[])
    for change in result["changes"]:
        _add_change(drift, change)
    for entry in result.get("ledger", {}).get("entries", ()):
        _add_ledger_entry(drift, entry["id"], entry["status"])
    # A guard that would refuse the apply is no matter here, and the drift says enough.
    report = {name: value for name, value in result.items() if name not in ("msg", "failed", "exception")}
    if drift.hand_edits or drift.unapplied or drift.lost:
        report.update(failed=True, msg=_message(drift))
    report.update(changed=False, drift=vars(drift))
    return report


def _add_change(drift: _Drift, change: Change) -> None:
    key, action = Key.described(change), change["action"]
    if action == MODIFY and (due := next((note for note in change["notes"] if note.startswith(DUE)), "")):
        drift.unapplied.append(f"{key} is {due}")
    elif action not in (CREATE, REMOVE):
        _add_fields(drift, key, change)
        if action != MODIFY:
            drift.unapplied.append(f"{key} {_UNAPPLIED[action]}")
    elif key.kind == USER:
        return  # a user comes and goes with their associations
    elif overdue := next((note for note in change["notes"] if note.startswith(OVERDUE)), ""):
        drift.unapplied.append(f"{key} is {overdue}")
    elif change["hand_edits"]:
        drift.hand_edits.append(f"{key} {_BY_HAND[action]}")
    else:
        drift.unapplied.append(f"{key} {_UNAPPLIED[action]}")


def _add_fields(drift: _Drift, key: Key, change: Change) -> None:
    edited, unapplied = set(), set()
    for field in field_names(change):
        stored_as = "qos" if field in DELTAS else field  # qos_add and qos_remove are ways to write qos
        if stored_as in change["hand_edits"]:
            edited.add(field)
        else:
            unapplied.add(field)
    drift.hand_edits.extend(f"{key}: {line}" for line in field_changes(change, edited))
    drift.unapplied.extend(f"{key}: {line}" for line in field_changes(change, unapplied))


def _add_ledger_entry(drift: _Drift, entry_id: str, status: str) -> None:
    if status.startswith("to_"):
        drift.unapplied.append(f"ledger entry {entry_id} is {status.replace('_', ' ')}")
    elif status == LOST:
        drift.lost.append(f"ledger entry {entry_id}")


def _message(drift: _Drift) -> str:
    parts = {
        "Changed by hand:": drift.hand_edits,
        "In the inventory, but not yet applied:": drift.unapplied,
        "Applied, but lost from Slurm's usage:": drift.lost,
    }
    lines = [_HEADLINE]
    for title, differences in parts.items():
        if differences:
            lines.append(title)
            lines += [f"  {line}" for line in first_lines(differences, _MOST_LINES)]
    return "\n".join(lines)
