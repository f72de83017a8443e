"""What has run, who was renamed, and when slurmctld last decayed usage."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime

from .._ledger.decay import Clock
from .._model.cluster import Facts, JobRun, Rename
from .._model.command import Command
from .._model.errors import SlurmError, listed
from .._model.releases import JOBS_CAN_NAME_SEVERAL_QOS, RESTART_KEEPS_A_JOBS_QOS
from .._model.tres import amounts
from .._model.values import seconds
from . import files
from .controller import read_tres
from .runner import EPOCH, Runner, reading
from .table import ask, show

_COLUMNS = "JobID,JobIDRaw,AssocID,User,Account,Partition,QOS,QOSRAW,State,Start,End,AllocTRES"
_MOST_IDS = 5000  # one word of a command line holds 128 KiB


def _sacct(runner: Runner, columns: str, *selection: str) -> Iterator[list[str]]:
    # Without --local, fed_display adds the jobs of a federation's other clusters, whose association ids are theirs.
    options = [
        "--local",
        "--allusers",
        "--allocations",
        "--noheader",
        "--parsable2",
        "--noconvert",
        f"--format={columns}",
    ]
    output = runner.attempt(Command(["sacct", *options, *selection]), EPOCH)
    if output.code:
        raise SlurmError(f"The jobs' accounting could not be read. sacct said: {output.text}")
    for line in output.stdout.splitlines():
        if line.count("|") != columns.count(","):
            raise SlurmError(f"This line of sacct's output cannot be read: {line[:300]}")
        yield line.split("|")


@reading("sacct")
def read_runs(runner: Runner, *selection: str) -> list[JobRun]:
    """Every run, not only a requeued job's last."""
    runs = []
    for *names, state, start, end, tres in _sacct(runner, _COLUMNS, "--duplicates", *selection):
        number, raw, association, user, account, partition, qos, qos_number = names
        run = JobRun(
            id=number,
            raw_id=raw,
            association=association,
            user=user,
            account=account,
            partition=partition,
            qos=qos if qos_number.strip("0") else "",
            state=state.split(" ")[0],
            start=int(start) if start.isdecimal() else 0,
            end=int(end) if end.isdecimal() else 0,
            tres=amounts(tres),
        )
        runs.append(run)
    return runs


def runs_of(runner: Runner, jobs: Collection[str]) -> list[JobRun]:
    ids = sorted(jobs)
    chunks = (",".join(ids[at : at + _MOST_IDS]) for at in range(0, len(ids), _MOST_IDS))
    found = [run for chunk in chunks for run in read_runs(runner, f"--jobs={chunk}")]
    return list({(run.id, run.raw_id, run.start, run.end): run for run in found}.values())


def restart_warnings(runner: Runner, facts: Facts) -> Iterator[str]:
    """From 24.11 on, a reconfigure is a restart too."""
    if JOBS_CAN_NAME_SEVERAL_QOS.holds_on(facts.version) and not RESTART_KEEPS_A_JOBS_QOS.holds_on(
        facts.controller_version
    ):
        rows = _sacct(runner, "JobID,QOSREQ", "--state=RUNNING,SUSPENDED")
        jobs = [number for number, asked in rows if "," in asked]
        if jobs:
            yield (
                f"These running jobs were submitted with several QOS: {listed(jobs)}. When slurmctld starts again, "
                "it moves each to the QOS of its list that has the highest priority, whose limits and UsageFactor "
                "then apply."
            )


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
    boot = int(datetime.fromisoformat(config["boot_time"]).timestamp())
    # Without a reset so far, the file has the time of slurmctld's first start. A periodic one is at midnight.
    periodic = datetime.fromtimestamp(last_reset).time() == datetime.min.time()
    times = seconds(config["prioritydecayhalflife"]), seconds(config["prioritycalcperiod"])
    return Clock(*times, last_tick, last_reset, boot, periodic)


@reading("sacctmgr show transactions")
def read_renames(runner: Runner, since: int) -> list[Rename]:
    """Oldest first, as far as slurmdbd has not purged its log."""
    start = datetime.fromtimestamp(since - 86400).isoformat()  # a day early, for the hour that a time zone repeats
    log = ask(runner, "show", "transactions", "Action=Modify Users", f"Start={start}", "format=ID,Time,Where,Info")
    rows = re.findall(r"^([0-9]+)\|([-0-9T:]+)\|\(name='([^'\n]+)'\)\|(?:.*, )?name='([^'\n]+)'", log, re.M)
    rows.sort(key=lambda row: int(row[0]))
    return [Rename(int(datetime.fromisoformat(time).timestamp()), old, new) for __, time, old, new in rows]


@reading("sacctmgr show")
def read_numbers(runner: Runner) -> tuple[Mapping[str, int], Mapping[str, int]]:
    """The ids of the QOS, and those of the TRES, by name."""
    qos = {row["Name"]: int(row["ID"]) for row in show(runner, ["qos"], ["Name", "ID"])}
    return qos, read_tres(runner)
