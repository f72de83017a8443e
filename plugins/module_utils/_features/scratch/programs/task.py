"""The TaskProlog. It runs as the job's user, before each task."""

from __future__ import annotations

import re

from ...._programs.dispatch import Call
from ...._programs.host import say
from .records import JOBS, in_use


def _job(call: Call) -> str:
    """In a heterogeneous job, SLURM_JOB_ID is the first component's. The title of slurmstepd has this one's."""
    try:
        with open(f"/proc/{call.launcher}/stat", "rb") as file:
            parent = int(file.read().rpartition(b") ")[2].split()[1])
        with open(f"/proc/{parent}/cmdline", "rb") as file:
            match = re.match(rb"slurmstepd: \[([0-9]+)\.", file.read())
    except OSError:
        match = None
    return match.group(1).decode() if match else call.env["SLURM_JOB_ID"]


def task_prolog(call: Call) -> None:
    node, job = call.env["SLURMD_NODENAME"], _job(call)
    found = in_use(node, job) or [
        record for record in (in_use(node) if "SLURM_HET_SIZE" in call.env else ()) if record.whole == job
    ]
    # A job that was submitted from within another inherits that one's directory, which may be gone.
    directory = found[0].directory if found else "/tmp" if f"/{JOBS}/" in call.env.get("TMPDIR", "") else ""
    if directory:
        call.run_site({"TMPDIR": directory})
        say(f"\nexport TMPDIR={directory}")
