"""The MailProg. Slurm calls it with `-s SUBJECT ADDRESS` and no body, while the job's epilogs still run."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...._model.notation import NOTHING, gres_counts
from ...._programs.dispatch import Call
from ...._programs.host import load
from ...._programs.queries import table
from .mail_text import BLANKS
from .mailbox import NO_TASK, Overrun, overruns_in, text_id
from .paths import SCRATCH_SETTINGS

_SUBJECT = 1  # its place among the arguments
_WAIT_SECONDS = 30  # Slurm kills a slow MailProg, and the mail with it
_TIMEOUT = 10
_MOST_LINES = 50


class _Finding(NamedTuple):
    overrun: Overrun
    node: str


def mail(call: Call) -> None:
    """If this returns without having run the site's MailProg, the dispatcher runs that with the mail as it was."""
    env = call.env
    job = env["SLURM_JOB_ID"]
    is_array_summary = call.arguments[_SUBJECT].startswith("Slurm Array Summary")
    if env.get("SLURM_JOB_MAIL_TYPE") not in ("Ended", "Failed", "Requeued"):
        return
    if not is_array_summary and env.get("SLURM_JOB_NODELIST", "") in NOTHING:
        return  # it never started
    has_parts = is_array_summary or "SLURM_HET_JOB_ID" in env
    _await_epilogs(job, has_parts)

    restart = int(env.get("SLURM_JOB_RESTART_COUNT", 0))
    rows = table("sinfo", ["NodeList", "Gres", "Comment"], "--Node", timeout=_TIMEOUT)
    nodes = {row["NodeList"]: row for row in rows}  # sinfo lists a node once for each of its partitions
    findings = []
    for node, row in nodes.items():
        for overrun in overruns_in(row["Comment"]):
            mailed_as = overrun.whole if has_parts else overrun.job
            if mailed_as == int(job) and (is_array_summary or overrun.restart == restart):
                findings.append(_Finding(overrun, node))
    if findings:
        findings.sort(key=lambda found: (found.overrun.task, found.overrun.job, found.node, found.overrun.restart))
        _send(call, findings, [gres_counts(row["Gres"]) for row in nodes.values()])


def _await_epilogs(job: str, has_parts: bool) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    delay = 0.2
    while time.monotonic() < deadline and _is_still_ending(job, has_parts):
        delay = min(delay * 1.5, 2)
        time.sleep(delay)


def _is_still_ending(job: str, has_parts: bool) -> bool:
    for row in table("squeue", ["JobID", "State", "HetJobID"], f"--jobs={job}", "--states=all", timeout=_TIMEOUT):
        if row["State"] == "COMPLETING" and (has_parts or row["JobID"] == job):
            return True
        # The other components of a heterogeneous job end just after the first.
        if row["State"] == "RUNNING" and row["HetJobID"] == job:
            return True
    return False


def _send(call: Call, findings: Sequence[_Finding], gres_of_nodes: Sequence[Mapping[str, int]]) -> None:
    body = _body(findings, gres_of_nodes)
    # Many a MailProg writes its own body and ignores its input, so the subject tells it too.
    overrun, node = findings[0]
    where = f"{node} and {len(findings) - 1} more" if len(findings) > 1 else node
    call.arguments[_SUBJECT] += f", Scratch quota used up ({_gb(overrun.used)} of {_gb(overrun.soft)} GB on {where})"
    call.run_site({"SLURM_SCRATCH_REPORT": body}, body.encode())


def _body(findings: Sequence[_Finding], gres_of_nodes: Sequence[Mapping[str, int]]) -> str:
    groups = (load(SCRATCH_SETTINGS) or {}).get("groups", ())
    settings_by_text = {int(text_id(group["settings"]["text"])): group["settings"] for group in groups}
    lines = []
    for finding in findings[:_MOST_LINES]:
        # The text may have been changed since the job started.
        settings = settings_by_text.get(finding.overrun.text) or next(iter(settings_by_text.values()))
        largest_gb = max(gres.get(settings["gres"], 0) for gres in gres_of_nodes)
        lines.append(_filled_in(settings, finding, largest_gb))
    if len(findings) > _MOST_LINES:
        lines.append(f"The same happened {len(findings) - _MOST_LINES} more times.")
    return "".join(f"{line}\n" for line in lines)


def _filled_in(settings: Mapping[str, Any], finding: _Finding, largest_gb: int) -> str:
    """The text of these settings. `largest_gb` is the most scratch space that any node offers."""
    overrun = finding.overrun
    suggested_gb = math.ceil(overrun.used * 1.5 / 1024)
    if largest_gb * 1024 > overrun.soft:
        suggested_gb = min(suggested_gb, largest_gb)
    values = {
        "job": overrun.job if overrun.task == NO_TASK else f"{overrun.whole}_{overrun.task}",
        "node": finding.node,
        "used_gb": _gb(overrun.used),
        "limit_gb": _gb(overrun.soft),
        "hard_gb": _gb(overrun.hard),
        "suggested_gb": suggested_gb,
    }
    text: str = settings["text"]
    for name, blank in BLANKS.items():
        text = text.replace(blank, str(values[name]))
    return text.strip("\n")


def _gb(megabytes: int) -> str:
    """With at most two decimals, such as 1 or 1.05."""
    return re.sub(r"\.?0+$", "", f"{megabytes / 1024:.2f}")
