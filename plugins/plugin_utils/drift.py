"""A preview, read as drift: what somebody changed by hand, and what the inventory has that is not yet applied."""

from __future__ import annotations

from typing import Any

from ..module_utils._ledger.plan import LOST
from ..module_utils._model.fields import DELTAS
from ..module_utils._model.objects import USER, Key
from ..module_utils._plan.changes import CREATE, MODIFY, RELEASE, REMOVE
from .wording import field_changes, field_names

_MOST_LINES = 50
_BY_HAND = {CREATE: "was removed", REMOVE: "was added"}
_PENDING = {CREATE: "is to be created", REMOVE: "is to be removed", RELEASE: "is to be released"}


def as_drift(result: dict[str, Any]) -> dict[str, Any]:
    if "changes" not in result:
        return result
    by_hand: list[str] = []
    pending: list[str] = []
    for change in result["changes"]:
        name, action, edits = Key.described(change), change["action"], change["hand_edits"]
        if action in (CREATE, REMOVE) and name.kind == USER:
            continue  # a user comes and goes with their associations
        if action in (CREATE, REMOVE):
            (by_hand if edits else pending).append(f"{name} {(_BY_HAND if edits else _PENDING)[action]}")
            continue
        edited = {field for field in field_names(change) if ("qos" if field in DELTAS else field) in edits}
        by_hand += [f"{name}: {line}" for line in field_changes(change, edited)]
        pending += [f"{name}: {line}" for line in field_changes(change, set(field_names(change)) - edited)]
        pending += [] if action == MODIFY else [f"{name} {_PENDING[action]}"]
    entries = result.get("ledger", {}).get("entries", ())
    pending += [
        f"ledger entry {one['id']} is {one['status'].replace('_', ' ')}"
        for one in entries
        if one["status"].startswith("to_")
    ]
    lost = [f"ledger entry {one['id']}" for one in entries if one["status"] == LOST]
    lines = [
        "The cluster differs from the inventory. Each arrow leads from what Slurm holds to what an apply would set."
    ]
    parts = {
        "Changed by hand:": by_hand,
        "In the inventory, but not yet applied:": pending,
        "Applied, but lost from Slurm's usage:": lost,
    }
    for title, found in parts.items():
        more = [f"and {len(found) - _MOST_LINES} more"] if len(found) > _MOST_LINES else []
        lines += [title, *(f"  {line}" for line in [*found[:_MOST_LINES], *more])] if found else []
    # A guard that would refuse the apply is no matter here, and the drift says enough.
    kept = {name: value for name, value in result.items() if name not in ("msg", "failed", "exception")}
    verdict = {"failed": True, "msg": "\n".join(lines)} if any(parts.values()) else {}
    return {**kept, **verdict, "changed": False, "drift": {"hand_edits": by_hand, "unapplied": pending, "lost": lost}}
