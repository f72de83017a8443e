"""What sacct knows of jobs."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.command import Command
from .._model.errors import SlurmError
from .runner import EPOCH, Runner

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
