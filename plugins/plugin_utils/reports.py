"""plan.json for programs, and plan.md for a merge request."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..module_utils._kinds.registry import KINDS
from ..module_utils._model.errors import counted
from ..module_utils._model.objects import GENERATED_KINDS, Key
from .output import write_text
from .wording import ACTIONS, Change, change_details, entry_subject

FORMAT = 1
_STATUS = {
    "preview": "Preview. Nothing was changed.",
    "applied": "Applied.",
    "paused": "Applied up to, but without, the edit of slurm.conf. The run has not ended.",
    "refused": "Refused by a guard. Nothing was changed.",
    "invalid": "The policy has errors. Nothing was changed.",
    "failed": "The run failed.",
}
# GitHub takes 65,536 characters in a comment. These keep a report of any size under that.
_MOST_ROWS = 25
_MOST_ITEMS = 12
_MOST_NAMES = 3
_MOST_CHARACTERS = 220


def _status(result: Mapping[str, Any], preview: bool) -> str:
    if result.get("failed"):
        if "errors" in result:
            return "invalid"
        return "refused" if result.get("refusals") else "failed"
    if preview:
        return "preview"
    return "paused" if "paused" in result else "applied"


def as_json(result: Mapping[str, Any], settings: Mapping[str, Any], preview: bool) -> dict[str, Any]:
    status = _status(result, preview)
    return {
        "format": FORMAT,
        "status": status,
        "cluster": result.get("cluster") or settings.get("cluster"),
        "owner": settings.get("owner", "default"),
        "plan_id": result.get("plan_id"),
        "summary": result.get("summary"),
        "errors": result.get("errors") or ([str(result.get("msg"))] if status == "failed" else []),
        "ledger": result.get("ledger") or {"entries": [], "usage": [], "restarts": False},
        "warnings": result.get("notices", []),
        **{name: result.get(name, []) for name in ("refusals", "impact", "changes", "files", "commands", "probes")},
    }


def _text(text: str, most: int = 450) -> str:
    """Users' text as Markdown that shows just that, and mentions nobody."""
    line = re.sub(r"[\\`*\[\]<>|~&$#!]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))
    line = re.sub(r"@(?=\w)|:(?=//)", "\\g<0>&#8203;", line)
    return line if len(line) <= most else line[:most].rstrip("\\") + "..."


def _items(title: str, items: Sequence[str]) -> list[str]:
    if not items:
        return []
    lines = [f"- {_text(item)}" for item in items[:_MOST_ITEMS]]
    if len(items) > _MOST_ITEMS:
        lines.append(f"- and {len(items) - _MOST_ITEMS} more, in plan.json")
    return [f"### {title}", "", *lines, ""]


def _counts(changes: Sequence[Change]) -> list[str]:
    """A table with a row for each kind, and a column for each action."""
    if not changes:
        return []
    counts = Counter((change["kind"], change["action"]) for change in changes)
    lines = [f"| | {' | '.join(ACTIONS)} |", "|---|" + "--:|" * len(ACTIONS)]
    for kind in (*KINDS, *GENERATED_KINDS):
        cells = [str(counts[kind, action] or "") for action in ACTIONS]
        if any(cells):
            lines.append(f"| {kind.replace('_', ' ')} | {' | '.join(cells)} |")
    return [*lines, ""]


def _changes(action: str, all_changes: Sequence[Change]) -> list[str]:
    """The table of one action. Objects that get the same change share a row."""
    changes = [change for change in all_changes if change["action"] == action]
    if not changes:
        return []
    groups: defaultdict[tuple[str, str], list[Change]] = defaultdict(list)
    for change in changes:
        groups[change["kind"], change_details(change)].append(change)
    lines = [f"### {action.capitalize()} ({len(changes)})", "", "| What | Fields |", "|---|---|"]
    rows = list(groups.items())
    for (__, fields), members in rows[:_MOST_ROWS]:
        names = _text(", ".join(str(Key.described(one)) for one in members[:_MOST_NAMES]), _MOST_CHARACTERS // 2)
        if len(members) > _MOST_NAMES:
            names += f" and {len(members) - _MOST_NAMES} more, in plan.json"
        lines.append(f"| {names} | {_text(fields, _MOST_CHARACTERS)} |")
    rest = sum(len(members) for __, members in rows[_MOST_ROWS:])
    if rest:
        lines.append(f"| and {rest} more | see plan.json |")
    return [*lines, ""]


def _ledger(ledger: Mapping[str, Any]) -> list[str]:
    entries = [
        f"{entry['id']} ({entry['status'].replace('_', ' ')}): {entry_subject(entry)}. "
        f"{entry['reason']} ({entry['arithmetic'][-1]})"
        for entry in ledger["entries"]
        if entry["status"] not in ("applied", "closed")
    ]
    usage = [f"{Key.described(row)}: {row['before']} -> {row['after']}" for row in ledger["usage"]]
    return _items("Ledger", entries) + _items("Raw usage", usage)


def _risks(report: Mapping[str, Any]) -> list[str]:
    lines = _items("Errors", report["errors"])
    lines += _items("Refused", [item["message"] for item in report["refusals"]])
    lines += _items("Impact", [item["message"] for item in report["impact"]])
    if report["ledger"]["restarts"]:
        lines += _items("Restart", ["slurmctld is stopped and started once, to change usage."])
    lines += _items("Warnings", report["warnings"])
    return lines or ["None seen.", ""]


def as_markdown(report: Mapping[str, Any]) -> str:
    status = f"**{_STATUS[report['status']]}**"
    if report["plan_id"]:
        status += f" Plan `{report['plan_id']}`: {report['summary']}."
    lines = [f"# Slurm policy of {_text(report['cluster'] or 'an unnamed cluster')}", "", status, ""]
    lines += _counts(report["changes"])
    lines += ["## Risks", "", *_risks(report)]
    if report["summary"] not in (None, "no changes"):
        lines += ["## Changes", ""]
    for action in ACTIONS:
        lines += _changes(action, report["changes"])
    lines += _ledger(report["ledger"])
    lines += _items("Files", report["files"])
    outcomes = [
        f"{probe['probe']}: expected {probe['expect']}; {probe['outcome'].replace('_', ' ')}"
        for probe in report["probes"]
    ]
    lines += _items("Probes", outcomes)
    if report["commands"]:
        lines += [f"plan.json lists the {counted(len(report['commands']), 'command')}.", ""]
    return "\n".join(lines)


def write_reports(folder: str, result: Mapping[str, Any], settings: Mapping[str, Any], preview: bool) -> None:
    report = as_json(result, settings, preview)
    write_text(Path(folder).expanduser() / "plan.json", json.dumps(report, indent=1, ensure_ascii=False) + "\n")
    write_text(Path(folder).expanduser() / "plan.md", as_markdown(report))
