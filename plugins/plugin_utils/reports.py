"""The files in the report directory."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .markdown import WHOLE_FILE, as_markdown, whole_markdown
from .outlook import forecast_of, replay_of
from .output import write_text

FORMAT = 1
_LISTS = (
    "refusals",
    "impact",
    "effects",
    "changes",
    "files",
    "commands",
    "probes",
    "not_checked",
    "upcoming",
    "allocations",
)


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
        **{name: result.get(name, []) for name in _LISTS},
        "view": result.get("view"),
        "fairshare": forecast_of(result)["fairshare"],
        "fairshare_note": forecast_of(result)["note"] or None,
        "replay": replay_of(result),
    }


def write_json(folder: str, name: str, data: Mapping[str, Any]) -> None:
    write_text(Path(folder).expanduser() / name, json.dumps(data, indent=1, ensure_ascii=False) + "\n")


def write_reports(folder: str, result: Mapping[str, Any], settings: Mapping[str, Any], preview: bool) -> None:
    from .page import as_html  # a run without reports need not compile it

    report = as_json(result, settings, preview)
    write_json(folder, "plan.json", report)
    write_text(Path(folder).expanduser() / "plan.md", as_markdown(report))
    write_text(Path(folder).expanduser() / WHOLE_FILE, whole_markdown(report))
    write_text(Path(folder).expanduser() / "plan.html", as_html(report, forecast_of(result)["tree"]))
