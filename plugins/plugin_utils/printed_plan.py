"""A result as a few lines for people: `printed_plan`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ..module_utils._model.errors import USE_VERBOSE, counted, listed
from . import outlook
from .terminal import abridged, first_lines, wrapped
from .wording import (
    ACTIONS,
    LEDGER_VERBS,
    Change,
    change_groups,
    entry_change,
    event_text,
    members,
    usage_change,
    view_age,
)

_MOST_LINES = 10  # for each action, and for each other part of the plan
_MOST_NAMES = 5
_MOST_CHARACTERS = 300
# The lines read the same before and after the work, as those of the changes do.


def printed_plan(result: Mapping[str, Any], rest: str = USE_VERBOSE) -> list[str]:
    """For a result that has a `plan_id`. `rest` says where to find what is left out."""
    lines = []
    for action in ACTIONS:
        lines += _changes(action, result.get("changes", ()), rest)
    lines += _effects(result.get("effects", ()), rest)
    if "ledger" in result:
        lines += _ledger(result["ledger"], rest)
    lines += [*_fairshare(result, rest), *_replay(result, rest)]
    coming = [f"coming: {abridged(event_text(event), _MOST_CHARACTERS, rest)}" for event in result.get("upcoming", ())]
    lines += first_lines(coming, _MOST_LINES, "dates in the next two weeks", rest)
    if result.get("probes") and "paused" not in result:
        lines += _probes(result["probes"], one_by_one=bool(lines), rest=rest)
    if "view" in result:
        lines.append(f"planned from {view_age(result['view'])}")
        lines += [f"not checked: {check}" for check in result["not_checked"]]
    return wrapped([f"{result['cluster']}: {result['summary']} ({result['plan_id']})", *lines])


def _changes(action: str, changes: Sequence[Change], rest: str) -> list[str]:
    """Objects that get the same change share a line."""
    lines = []
    for names, details in change_groups(changes, action):
        line = f"{action} {listed(names, _MOST_NAMES, rest)}"
        lines.append(f"{line}: {abridged(details, _MOST_CHARACTERS, rest)}" if details else line)
    return first_lines(lines, _MOST_LINES, f"lines of what to {action}", rest)


def _effects(effects: Sequence[Mapping[str, Any]], rest: str) -> list[str]:
    lines = []
    for effect in effects:
        message = abridged(effect["message"], _MOST_CHARACTERS, rest)
        whom = listed(members(effect), _MOST_NAMES, rest)
        lines.append(f"for {whom}: {message}" if whom else message)
    return first_lines(lines, _MOST_LINES, "effects on people", rest)


def _ledger(ledger: Mapping[str, Any], rest: str) -> list[str]:
    entries = [
        f"{entry_change(entry)} {abridged(entry['reason'], _MOST_CHARACTERS, rest)}"
        for entry in ledger["entries"]
        if entry["status"] in LEDGER_VERBS
    ]
    usage = [usage_change(row) for row in ledger["usage"]]
    lines = first_lines(entries, _MOST_LINES, "ledger entries", rest)
    lines += first_lines(usage, _MOST_LINES, "changes of raw usage", rest)
    if ledger["restarts"]:
        lines.append("stop and start slurmctld once, to change usage")
    return lines


def _fairshare(result: Mapping[str, Any], rest: str) -> list[str]:
    forecast = outlook.forecast_of(result)
    lines = [
        f"fairshare of {outlook.member(row)}: {outlook.move(row)}" for row in outlook.movers(forecast["fairshare"])
    ]
    note = [f"fairshare: {abridged(forecast['note'], _MOST_CHARACTERS, rest)}"] if forecast["note"] else []
    return [*first_lines(lines, _MOST_NAMES, "changes of fairshare", rest), *note]


def _replay(result: Mapping[str, Any], rest: str) -> list[str]:
    replay = outlook.replay_of(result)
    if replay is None:
        return []
    findings = list(outlook.replay_findings(replay)) or ["The change would have refused or delayed none."]
    lines = [" ".join([f"replay: {outlook.replay_heading(replay)}.", *findings])]
    for name in outlook.FATES:
        word = name.replace("_", " ")
        of_users = [f"{word} for {row['user']}: {outlook.finding_of_user(row, rest)}" for row in replay[name]]
        lines += first_lines(of_users, _MOST_NAMES, "users", rest)
    return [*lines, *(f"replay: {note}" for note in replay["notes"])]


def _probes(probes: Sequence[Mapping[str, Any]], one_by_one: bool, rest: str) -> list[str]:
    """Those that failed are only counted, as the error describes them."""
    verdicts = {True: "passed", False: "failed", None: "not run"}
    counts = Counter(verdicts[probe.get("passed")] for probe in probes)
    total = ", ".join(f"{counted(count, 'probe')} {verdict}" for verdict, count in counts.items())
    if not one_by_one:
        return [total]
    passed = [
        f"probe {probe['probe']}: {probe['outcome'].replace('_', ' ')}" for probe in probes if probe.get("passed")
    ]
    return [*first_lines(passed, _MOST_LINES, "probes", rest), total]
