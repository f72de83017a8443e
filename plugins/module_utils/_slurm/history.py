"""What sacct knows of jobs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from .._model.cluster import RUNAWAY, Job
from .._model.command import Command
from .._model.errors import SlurmError
from .._model.notation import whole_job
from .._model.releases import QOS_WITH_JOBS_CANNOT_BE_DELETED, Version
from .runner import EPOCH, Runner, reading

# Without --local, fed_display adds the jobs of a federation's other clusters, whose association ids are theirs.
SACCT = ("sacct", "--local", "--allusers", "--allocations", "--noheader", "--parsable2", "--noconvert")


def sacct_rows(runner: Runner, columns: str, *selection: str) -> Iterator[list[str]]:
    """`columns` is a list as --format takes it. Times come as seconds since the epoch."""
    output = runner.attempt(Command([*SACCT, f"--format={columns}", *selection]), EPOCH)
    if output.code:
        raise SlurmError(f"The jobs' accounting could not be read. sacct said: {output.text}")
    for line in output.stdout.splitlines():
        if line.count("|") != columns.count(","):
            raise SlurmError(f"This line of sacct's output cannot be read: {line[:300]}")
        yield line.split("|")


def read_jobs_with_several_qos(runner: Runner) -> list[str]:
    """The ids of the running jobs that were submitted with a list of QOS."""
    rows = sacct_rows(runner, "JobID,QOSREQ", "--state=RUNNING,SUSPENDED")
    return [job for job, requested in rows if "," in requested]


@reading("sacct")
def recent_jobs(runner: Runner, days: int, most_runs: int) -> list[str]:
    """The ids of the jobs that have ended last. An array is taken with all its runs, or not at all."""
    rows = sacct_rows(runner, "JobID,End", f"--starttime=now-{days}days", "--endtime=now")
    ended = sorted((int(end), whole_job(job)) for job, end in rows if end.isdecimal())
    ids, count = [], 0
    for job, runs in Counter(job for __, job in reversed(ended)).items():
        if count + runs <= most_runs:
            ids.append(job)
            count += runs
    return ids


def read_runaway_jobs(runner: Runner, version: Version) -> list[Job]:
    """They are left by a crash of slurmctld. The queue is read last, so that it has a job that has just come."""
    now = ("--state=RUNNING,PENDING,SUSPENDED", "--starttime=now", "--endtime=now")
    rows = [row for row in sacct_rows(runner, "JobIDRaw,AssocID,User,Account,QOS,End", *now) if not row[-1].isdecimal()]
    known = set(runner.read("squeue", "--local", "--all", "--noheader", "--states=all", "--format=%A").split())
    keeps_qos = QOS_WITH_JOBS_CANNOT_BE_DELETED.holds_on(version)
    return [
        Job(job, association, user, account, (), (qos,) if keeps_qos else (), pending=False, reason=RUNAWAY)
        for job, association, user, account, qos, __ in rows
        if job not in known
    ]
