"""Setting priorities, and the PrologSlurmctld that protects each job as it starts."""

from __future__ import annotations

import itertools
import time
from collections.abc import Sequence

from ..dispatch import Call
from ..host import GPU_SETTINGS, Trouble, load, run
from ..notation import job_lists
from ..queries import table
from .decide import Update
from .model import RUNNING, SLURMS_OWN
from .snapshot import job_id

_PATIENCE_SECONDS = 20


def send(updates: Sequence[Update]) -> str:
    """All through one scontrol, in order. It gives what Slurm objected; jobs end and are held all the time."""
    lines = []
    for (priority, release), batch in itertools.groupby(updates, lambda update: (update.priority, update.release)):
        for jobs in job_lists(update.job for update in batch):
            lines += [f"release {jobs}\n"] if release or priority == SLURMS_OWN else []
            lines += [f"update JobId={jobs} Priority={priority}\n"] if priority != SLURMS_OWN else []
    return run(["scontrol"], timeout=600, stdin="".join(lines), check=False).strip() if lines else ""


def prolog(call: Call) -> None:
    settings, job = load(GPU_SETTINGS), call.env["SLURM_JOB_ID"]
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while settings:
        try:
            for row in table("squeue", ["JobID", "JobArrayID", "QOS"], f"--jobs={job}", "--states=RUNNING,CONFIGURING"):
                if (row["JobID"], row["QOS"]) == (job, settings["qos"]):
                    run(["scontrol", "update", f"JobId={job_id(row)}", f"Priority={RUNNING}"])
            return
        except Trouble:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
