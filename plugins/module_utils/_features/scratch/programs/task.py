"""The TaskProlog, which points TMPDIR at the job's directory. It runs as the job's user, before each task."""

from __future__ import annotations

import re

from ...._programs.dispatch import Call
from ...._programs.host import say
from .directories import in_use
from .paths import JOBS


def task_prolog(call: Call) -> None:
    tmpdir = _new_tmpdir(call)
    if tmpdir:
        call.run_site({"TMPDIR": tmpdir})
        say(f"\nexport TMPDIR={tmpdir}")


def _new_tmpdir(call: Call) -> str:
    """Empty if TMPDIR is to stay as it is."""
    node, job = call.env["SLURMD_NODENAME"], _own_job(call)
    job_dirs = in_use(node, job)
    if not job_dirs and "SLURM_HET_SIZE" in call.env:
        job_dirs = [job_dir for job_dir in in_use(node) if job_dir.whole == job]
    if job_dirs:
        return job_dirs[0].directory
    # A job that was submitted from within another inherits that one's directory, which may be gone.
    if f"/{JOBS}/" in call.env.get("TMPDIR", ""):
        return "/tmp"
    return ""


def _own_job(call: Call) -> str:
    """In a heterogeneous job, SLURM_JOB_ID is the first component's. The title of slurmstepd has this one's."""
    try:
        with open(f"/proc/{call.launcher}/stat", "rb") as file:
            after_name = file.read().rpartition(b") ")[2]  # the state, the parent's id, and more
        parent = int(after_name.split()[1])
        with open(f"/proc/{parent}/cmdline", "rb") as file:
            match = re.match(rb"slurmstepd: \[([0-9]+)\.", file.read())
    except OSError:
        match = None
    return match.group(1).decode() if match else call.env["SLURM_JOB_ID"]
