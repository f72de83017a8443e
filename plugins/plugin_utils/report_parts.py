"""What plan.md and plan.html both say of a report."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..module_utils._ledger.statuses import APPLIED, CLOSED
from ..module_utils._model.objects import Key
from .outlook import replay_findings
from .wording import entry_subject

Report = Mapping[str, Any]
STATUS = {
    "preview": "Preview. Nothing was changed.",
    "applied": "Applied.",
    "paused": "Applied up to, but without, the edit of slurm.conf. The run has not ended.",
    "refused": "Refused by a guard. Nothing was changed.",
    "invalid": "The policy has errors. Nothing was changed.",
    "failed": "The run failed.",
}


def risks(report: Report) -> dict[str, list[str]]:
    """Under their titles, the gravest first. A title without any is left out."""
    parts = {
        "Errors": report["errors"],
        "Refused": [item["message"] for item in report["refusals"]],
        "Impact": [_with_everybody(item) for item in report["impact"]],
        "Past jobs": list(replay_findings(report["replay"])),
        "Restart": ["slurmctld is stopped and started once, to change usage."] if report["ledger"]["restarts"] else [],
        "Warnings": report["warnings"],
    }
    return {title: items for title, items in parts.items() if items}


def _with_everybody(impact: Mapping[str, Any]) -> str:
    """Its message may name only the first few."""
    message: str = impact["message"]
    is_cut = re.search(r" and [0-9]+ more \(", message)
    return f"{message} The users are {', '.join(impact['users'])}." if is_cut and impact["users"] else message


def ledger_entries(report: Report) -> list[str]:
    return [
        f"{entry['id']} ({entry['status'].replace('_', ' ')}): {entry_subject(entry)}. "
        f"{entry['reason']} ({entry['arithmetic'][-1]})"
        for entry in report["ledger"]["entries"]
        if entry["status"] not in (APPLIED, CLOSED)
    ]


def raw_usage(report: Report) -> list[str]:
    return [f"{Key.described(row)}: {row['before']} -> {row['after']}" for row in report["ledger"]["usage"]]


def probes(report: Report) -> list[str]:
    return [f"{one['probe']}: expected {one['expect']}; {one['outcome'].replace('_', ' ')}" for one in report["probes"]]
