"""A preview, read as drift: what somebody changed by hand, and what the inventory has that is not yet applied."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..module_utils._kinds.association import DELTAS
from ..module_utils._ledger.statuses import LOST
from ..module_utils._model.declared import DUE, OVERDUE
from ..module_utils._model.findings import JOBS_MOVED, RETIREMENT_BLOCKED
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

    hand_edits: list[str] = field(default_factory=list)
    unapplied: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    overdue: list[str] = field(default_factory=list)
    blocked: list[str] = field(default_factory=list)


def as_drift(result: dict[str, Any]) -> dict[str, Any]:
    """A preview's result with `drift` added. It has failed if there is any drift."""
    if "changes" not in result:
        return result
    drift = _drift_in(result)
    # A guard that would refuse the apply is no matter here, and the drift says enough.
    report = {name: value for name, value in result.items() if name not in ("msg", "failed", "exception")}
    if lines := _lines(drift):
        report.update(failed=True, msg="\n".join([_HEADLINE, *lines]))
    report.update(changed=False, drift=vars(drift))
    return report


def left_undone(result: Mapping[str, Any]) -> list[str]:
    """Of a preview: what a run with due_only would not put right, as lines."""
    return _lines(replace(_drift_in(result), overdue=[], blocked=[]))


def _drift_in(result: Mapping[str, Any]) -> _Drift:
    drift = _Drift()
    for change in result["changes"]:
        _add_change(drift, change)
    for entry in result.get("ledger", {}).get("entries", ()):
        _add_ledger_entry(drift, entry)
    for impact in result.get("impact", ()):
        if impact["kind"] == RETIREMENT_BLOCKED:
            drift.blocked.append(impact["message"])
        elif impact["kind"] == JOBS_MOVED:
            drift.overdue.append(impact["message"])
    return drift


def _add_change(drift: _Drift, change: Change) -> None:
    key, action, due = Key.described(change), change["action"], change.get("due", ())
    of_time = next((note for note in change["notes"] if note.startswith((DUE, OVERDUE))), "")
    if of_time and (action == REMOVE or not due or len(field_names(change)) == 1):
        (drift.overdue if due else drift.unapplied).append(f"{key} is {of_time}")
    elif action not in (CREATE, REMOVE):
        _add_fields(drift, key, change)
        if action != MODIFY:
            drift.unapplied.append(f"{key} {_UNAPPLIED[action]}")
    elif key.kind == USER:
        return  # a user comes and goes with their associations
    elif change["hand_edits"] and not due:
        drift.hand_edits.append(f"{key} {_BY_HAND[action]}")
    else:
        (drift.overdue if due else drift.unapplied).append(f"{key} {_UNAPPLIED[action]}")


def _add_fields(drift: _Drift, key: Key, change: Change) -> None:
    for name in field_names(change):
        stored_as = "qos" if name in DELTAS else name  # qos_add and qos_remove are ways to write qos
        if stored_as in change.get("due", ()):
            lines = drift.overdue
        else:
            lines = drift.hand_edits if stored_as in change["hand_edits"] else drift.unapplied
        lines.extend(f"{key}: {line}" for line in field_changes(change, [name]))


def _add_ledger_entry(drift: _Drift, entry: Mapping[str, Any]) -> None:
    status = entry["status"]
    if status.startswith("to_") and entry["kind"] == "rename":
        drift.overdue.append(f"{entry['id']} is to be carried to {entry['for']}")
    elif status.startswith("to_"):
        drift.unapplied.append(f"ledger entry {entry['id']} is {status.replace('_', ' ')}")
    elif status == LOST:
        drift.lost.append(f"ledger entry {entry['id']}")


def _lines(drift: _Drift) -> list[str]:
    parts = {
        "Changed by hand:": drift.hand_edits,
        "In the inventory, but not yet applied:": drift.unapplied,
        "Overdue, by a date or as jobs have ended:": drift.overdue,
        "Retiring, and will not go by itself:": drift.blocked,
        "Applied, but lost from Slurm's usage:": drift.lost,
    }
    lines = []
    for title, differences in parts.items():
        if differences:
            lines.append(title)
            lines += [f"  {line}" for line in first_lines(differences, _MOST_LINES)]
    return lines
