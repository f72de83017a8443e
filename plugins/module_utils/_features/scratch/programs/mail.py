"""The MailProg. Slurm calls it with `-s SUBJECT ADDRESS` and no body, while the job's epilogs still run."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping
from typing import Any

from ...._model.notation import NOTHING, gres_counts
from ...._programs.dispatch import Call
from ...._programs.host import load
from ...._programs.queries import table
from .mail_text import BLANKS
from .mailbox import Note, notes_in, text_id
from .paths import SCRATCH_SETTINGS

_WAIT_SECONDS = 30  # Slurm kills a slow MailProg, and the mail with it
_TIMEOUT = 10
_MOST_LINES = 50


def mail(call: Call) -> None:
    env, job = call.env, call.env["SLURM_JOB_ID"]
    summary = call.arguments[1].startswith("Slurm Array Summary")
    if env.get("SLURM_JOB_MAIL_TYPE") not in ("Ended", "Failed", "Requeued"):
        return
    if not summary and env.get("SLURM_JOB_NODELIST", "") in NOTHING:
        return
    several = summary or "SLURM_HET_JOB_ID" in env
    _await_epilogs(job, several)
    restart = int(env.get("SLURM_JOB_RESTART_COUNT", 0))
    nodes = {
        row["NodeList"]: row for row in table("sinfo", ["NodeList", "Gres", "Comment"], "--Node", timeout=_TIMEOUT)
    }
    found = sorted(
        ((note, node) for node, row in nodes.items() for note in notes_in(row["Comment"])),
        key=lambda pair: (pair[0].task, pair[0].job, pair[1], pair[0].restart),
    )
    mine = [
        (note, node)
        for note, node in found
        if (note.whole if several else note.job) == int(job) and (summary or note.restart == restart)
    ]
    if mine:
        _send(call, mine, [gres_counts(row["Gres"]) for row in nodes.values()])


def _await_epilogs(job: str, several: bool) -> None:
    deadline, pause = time.monotonic() + _WAIT_SECONDS, 0.2
    while time.monotonic() < deadline:
        rows = table("squeue", ["JobID", "State", "HetJobID"], f"--jobs={job}", "--states=all", timeout=_TIMEOUT)
        # The other components of a heterogeneous job end just after the first.
        if not any(
            (row["State"] == "COMPLETING" and (several or row["JobID"] == job))
            or (row["State"] == "RUNNING" and row["HetJobID"] == job)
            for row in rows
        ):
            return
        time.sleep(pause := min(pause * 1.5, 2))


def _send(call: Call, found: list[tuple[Note, str]], offers: list[dict[str, int]]) -> None:
    groups = (load(SCRATCH_SETTINGS) or {}).get("groups", ())
    by_id = {int(text_id(group["settings"]["text"])): group["settings"] for group in groups}
    lines = [_line(note, node, by_id.get(note.text) or next(iter(by_id.values())), offers) for note, node in found]
    more = [f"The same happened {len(lines) - _MOST_LINES} more times."] if len(lines) > _MOST_LINES else []
    body = "\n".join([*lines[:_MOST_LINES], *more, ""])
    # Many a MailProg writes its own body, and ignores its input.
    note, node = found[0]
    others = f" and {len(found) - 1} more" if len(found) > 1 else ""
    call.arguments[1] += f", Scratch quota used up ({_gb(note.used)} of {_gb(note.soft)} GB on {node}{others})"
    call.run_site({"SLURM_SCRATCH_REPORT": body}, body.encode())


def _gb(megabytes: int) -> str:
    return re.sub(r"\.?0+$", "", f"{megabytes / 1024:.2f}")


def _line(note: Note, node: str, settings: Mapping[str, Any], offers: list[dict[str, int]]) -> str:
    suggested, most = math.ceil(note.used * 1.5 / 1024), max(offer.get(settings["gres"], 0) for offer in offers)
    values = {
        "job": note.job if note.task < 0 else f"{note.whole}_{note.task}",
        "node": node,
        "used_gb": _gb(note.used),
        "limit_gb": _gb(note.soft),
        "hard_gb": _gb(note.hard),
        "suggested_gb": min(suggested, most) if most * 1024 > note.soft else suggested,
    }
    text: str = settings["text"]
    for name, blank in BLANKS.items():
        text = text.replace(blank, str(values[name]))
    return text.strip("\n")
