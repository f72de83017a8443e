"""A change or a ledger entry from a result, in a line for people."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..module_utils._ledger.statuses import NEWLY_APPLIED, PENDING, REVERSED, REVERSING
from ..module_utils._model.errors import counted
from ..module_utils._model.objects import Key
from ..module_utils._plan.change import CREATE, MODIFY, RELEASE, REMOVE, one_line

Change = Mapping[str, Any]  # one of a result's `changes`
ACTIONS = (REMOVE, RELEASE, MODIFY, CREATE)  # the riskiest first
LEDGER_VERBS = {PENDING: "apply", NEWLY_APPLIED: "apply", REVERSING: "reverse", REVERSED: "reverse"}


def field_names(change: Change) -> list[str]:
    """The fields that the change has before or after, each once."""
    return list(dict.fromkeys([*change["before"], *change["after"]]))


def field_changes(change: Change, only: Collection[str] | None = None) -> list[str]:
    """Lines such as `max_jobs: 2 -> 4`. An object that is created or removed has all its fields, as `max_jobs: 4`."""
    before, after = change["before"], change["after"]
    if change["action"] in (CREATE, REMOVE):
        fields = after or before
        return [f"{name}: {one_line(value)}" for name, value in fields.items()]
    lines = []
    for name in field_names(change):
        if only is None or name in only:
            old, new = before.get(name, "unset"), after.get(name, "unset")
            if old != new:  # as for `qos`, where qos_add takes the place of nothing
                lines.append(f"{name}: {one_line(old)} -> {one_line(new)}")
    return lines


def change_details(change: Change) -> str:
    """All that there is to say of a change, but for its action and its object."""
    details = [*field_changes(change), *change["notes"]]
    if change["hand_edits"] and not change.get("due"):
        details.append("undoes a hand edit")
    return "; ".join(details)


def change_groups(changes: Sequence[Change], action: str) -> list[tuple[list[str], str]]:
    """Of one action: the objects that get the same change, and its details."""
    groups: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for change in changes:
        if change["action"] == action:
            groups[change["kind"], change_details(change)].append(str(Key.described(change)))
    return [(names, details) for (__, details), names in groups.items()]


def members(effect: Mapping[str, Any]) -> list[str]:
    return [f"{user} in {account}" for account, users in effect["accounts"].items() for user in users]


def view_age(view: Mapping[str, Any]) -> str:
    """Such as `a view of 2027-03-01T14:30:00+01:00, which is 3 hours old`."""
    minutes = max(view["age_seconds"], 0) // 60
    age = counted(minutes, "minute")
    if minutes >= 2 * 60:
        age = counted(minutes // 60, "hour") if minutes < 48 * 60 else counted(minutes // (24 * 60), "day")
    return f"a view of {view['captured_at']}, which is {age} old"


def event_text(event: Mapping[str, str]) -> str:
    """Of `upcoming`, such as `temporary entry RT-100 ends after 2027-01-08 (paper deadline)`."""
    when = "at" if "T" in event["date"] else {"begins": "on", "ends": "after"}[event["event"]]
    return f"{Key.described(event)} {event['event']} {when} {event['date']} ({event['reason']})"


def allocation_period(allocation: Mapping[str, Any]) -> str:
    since = f"from {allocation['from']} " if allocation["from"] else ""
    return f"{allocation['status']}, {since}until {allocation['until']}"


def allocation_hours(allocation: Mapping[str, Any]) -> list[str]:
    return [
        f"{tres} hours: {hours['granted']} granted, {hours['used']} used, {hours['left']} left"
        for tres, hours in allocation["hours"].items()
    ]


def entry_subject(entry: Mapping[str, Any]) -> str:
    """Of a ledger entry, such as `refund for job 7 of alice in physics, by usage`."""
    whom = entry["for"]
    if whom.startswith("job "):
        whom += f" of {entry['user']} in {entry['account']}"
    return f"{entry['kind']} for {whom}, by {entry['method']}"


def entry_change(entry: Mapping[str, Any]) -> str:
    """Of a ledger entry that a run applies or reverses."""
    return f"{LEDGER_VERBS[entry['status']]} ledger entry {entry['id']}: {entry_subject(entry)}."


def usage_change(row: Mapping[str, Any]) -> str:
    return f"raw usage of {Key.described(row)}: {row['before']} -> {row['after']}"
