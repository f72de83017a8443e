"""Reading what has run, who was renamed, and when slurmctld last decayed usage."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Sequence
from datetime import datetime

from ..._model.cluster import Facts
from ..._model.errors import SlurmError
from ..._model.tres import amounts
from ..._model.values import seconds
from ..._slurm import files
from ..._slurm.history import sacct_rows
from ..._slurm.runner import Runner, reading
from ..._slurm.table import ask
from ..decay import Clock
from ..entries import DAY
from ..history import JobRun, Rename

_RUN_COLUMNS = "JobID,JobIDRaw,AssocID,User,Account,Partition,QOS,QOSRAW,State,Start,End,AllocTRES"
_MOST_IDS = 5000  # one word of a command line holds 128 KiB
# As in 17|2026-03-01T14:30:00|(name='alice')|name='alicia'
_RENAME = re.compile(r"^([0-9]+)\|([-0-9T:]+)\|\(name='([^'\n]+)'\)\|(?:.*, )?name='([^'\n]+)'", re.M)


@reading("sacct")
def read_runs(runner: Runner, *selection: str) -> list[JobRun]:
    """Every run, not only a requeued job's last."""
    return [_run_from(row) for row in sacct_rows(runner, _RUN_COLUMNS, "--duplicates", *selection)]


def _run_from(row: Sequence[str]) -> JobRun:
    job, raw_id, association, user, account, partition, qos, qos_id, state, start, end, tres = row
    return JobRun(
        id=job,
        raw_id=raw_id,
        association=association,
        user=user,
        account=account,
        partition=partition,
        qos=qos if qos_id.strip("0") else "",
        state=state.split(" ")[0],
        start=int(start) if start.isdecimal() else 0,
        end=int(end) if end.isdecimal() else 0,
        tres=amounts(tres),
    )


def read_runs_of(runner: Runner, jobs: Sequence[str]) -> list[JobRun]:
    """Each run once, even if two calls of sacct show it."""
    runs = {}
    for first in range(0, len(jobs), _MOST_IDS):
        ids = ",".join(jobs[first : first + _MOST_IDS])
        for run in read_runs(runner, f"--jobs={ids}"):
            runs[run.id, run.raw_id, run.start, run.end] = run
    return list(runs.values())


def read_clock(facts: Facts) -> Clock:
    config = facts.config
    if not facts.counts_usage:
        raise SlurmError("Slurm counts no usage until PriorityType is priority/multifactor, so the ledger cannot work.")
    path = os.path.join(config["statesavelocation"], "priority_last_decay_ran")
    try:
        with files.access_to(config["statesavelocation"]), open(path, "rb") as file:
            last_tick, last_reset = struct.unpack(">QQ", file.read())
    except (OSError, struct.error) as error:
        raise SlurmError(f"{path} cannot be read ({error}). Run on the controller, as root.") from None
    # Without a reset so far, the file has the time of slurmctld's first start. A periodic one is at midnight.
    at_midnight = datetime.fromtimestamp(last_reset).time() == datetime.min.time()
    return Clock(
        half_life=seconds(config["prioritydecayhalflife"]),
        period=seconds(config["prioritycalcperiod"]),
        last_tick=last_tick,
        last_reset=last_reset,
        boot=_epoch(config["boot_time"]),
        periodic=at_midnight,
    )


@reading("sacctmgr show transactions")
def read_renames(runner: Runner, since: int) -> list[Rename]:
    """Oldest first, as far as slurmdbd has not purged its log."""
    start = datetime.fromtimestamp(since - DAY).isoformat()  # a day early, for the hour that a time zone repeats
    log = ask(runner, "show", "transactions", "Action=Modify Users", f"Start={start}", "format=ID,Time,Where,Info")
    rows = sorted(_RENAME.findall(log), key=lambda row: int(row[0]))
    return [Rename(_epoch(time), old, new) for __, time, old, new in rows]


def _epoch(local_time: str) -> int:
    return int(datetime.fromisoformat(local_time).timestamp())
