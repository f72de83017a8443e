"""Setting priorities and begin times, and the PrologSlurmctld that protects each job as it starts."""

from __future__ import annotations

import itertools
import time
from collections.abc import Collection, Sequence

from ...._model.notation import job_lists
from ...._programs.dispatch import Call
from ...._programs.host import Trouble, complaints_of, load, run
from ...._programs.queries import table
from .job_rows import is_held, job_id
from .model import RUNNING, SLURMS_OWN, Pending, Update
from .paths import GPU_SETTINGS

_PATIENCE_SECONDS = 20  # for slurmctld, which may be restarting
_STARTED = "--states=RUNNING,CONFIGURING"


def send(updates: Sequence[Update]) -> str:
    """All through one scontrol, in order. It gives what Slurm objected; jobs end and are held all the time."""
    lines = []
    for (priority, release), batch in itertools.groupby(updates, lambda update: (update.priority, update.release)):
        for jobs in job_lists(update.job for update in batch):
            if release or priority == SLURMS_OWN:  # a release also makes Slurm compute the priority again
                lines.append(f"release {jobs}\n")
            if priority != SLURMS_OWN:
                lines.append(f"update JobId={jobs} Priority={priority}\n")
    return _scontrol(lines)


def set_begin(jobs: Sequence[Pending], seconds: int) -> str:
    """To a time in seconds since 1970, which no time zone can change, or with 0 to now."""
    begin = f"uts{seconds}" if seconds else "now"
    return _scontrol([f"update JobId={ids} StartTime={begin}\n" for ids in job_lists(job.id for job in jobs)])


def _scontrol(lines: Sequence[str]) -> str:
    return complaints_of(["scontrol", "--local"], "".join(lines), timeout=600) if lines else ""


def overtaken(ranked: Collection[str], qos: str) -> list[Update]:
    """Of the jobs that were just ranked as pending, those that had started: the rank has undone the hook's work."""
    if not ranked:
        return []
    rows = table("squeue", ["JobID", "JobArrayID", "UserName", "QOS", "PriorityLong"], _STARTED)
    return [
        Update(job_id(row), row["UserName"], RUNNING, "running", release=is_held(row))
        for row in rows
        if job_id(row) in ranked and row["QOS"] == qos and int(row["PriorityLong"]) != RUNNING
    ]


def started_jobs() -> set[str]:
    return {job_id(row) for row in table("squeue", ["JobID", "JobArrayID"], _STARTED)}


def prolog(call: Call) -> None:
    settings, job = load(GPU_SETTINGS), call.env["SLURM_JOB_ID"]
    if not settings:
        return
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            _lift(job, settings["qos"])
            return
        except Trouble:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def _lift(job: str, qos: str) -> None:
    for row in table("squeue", ["JobID", "JobArrayID", "QOS"], f"--jobs={job}", _STARTED):
        if row["JobID"] == job and row["QOS"] == qos:
            run(["scontrol", "--local", "update", f"JobId={job_id(row)}", f"Priority={RUNNING}"])
