"""Which run of which job an entry means. One id can stand for tasks, components, requeued runs and older jobs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from .._model.dates import stamp
from .._model.errors import BadValue, listed
from .._model.notation import whole_job
from .entries import Entry
from .history import JobRun


def runs_by_job(runs: Iterable[JobRun]) -> Mapping[str, list[JobRun]]:
    """Each run under every id that an entry might give: its own, its raw one, and that of the whole job."""
    by_job = defaultdict(list)
    for run in runs:
        for job in dict.fromkeys((run.id, run.raw_id, whole_job(run.id))):
            by_job[job].append(run)
    return by_job


def not_theirs(entry: Entry, user: str) -> str:
    return f"job {entry.job} is {user}'s, not {entry.user}'s. Check the job's id with `sacct -D -j {entry.job}`."


def run_meant_by(entry: Entry, runs: Sequence[JobRun]) -> JobRun:
    """Of the runs under the entry's job id. Raises BadValue unless it is exactly one, and that one can be priced."""
    if not runs:
        raise BadValue(f"accounting has no job {entry.job} on this cluster. Check it with `sacct -D -j {entry.job}`.")
    users = listed(sorted({run.user for run in runs}))
    if entry.user:  # it also picks among jobs that have had the same id
        runs = [run for run in runs if run.user == entry.user]
        if not runs:
            raise BadValue(not_theirs(entry, users))
    job = f"job {entry.job} of {entry.user or users}"

    of_one_part = _runs_of_one_part(entry, runs)
    if not of_one_part:
        parts = listed(sorted({run.id for run in runs}))
        raise BadValue(f"{job} has the parts {parts}. Write an entry for each part that you mean.")
    chosen = _started_at(entry.start, of_one_part) if entry.start else of_one_part
    if len(chosen) != 1:
        starts = listed(stamp(run.start) if run.start else "one that has not started" for run in of_one_part)
        raise BadValue(f"{job} has these runs: {starts}. Pick one with `start`.")
    _require_complete(chosen[0], job)
    return chosen[0]


def _started_at(start: int, runs: Sequence[JobRun]) -> list[JobRun]:
    """A spreadsheet drops the seconds, or the whole time of day. Then the minute or the day has to tell."""
    exact = [run for run in runs if run.start == start]
    given = stamp(start)
    known = given.removesuffix("00:00:00") if given.endswith("T00:00:00") else given.removesuffix("00")
    return exact or [run for run in runs if run.start and stamp(run.start).startswith(known)]


def _runs_of_one_part(entry: Entry, runs: Sequence[JobRun]) -> list[JobRun]:
    """Empty if the entry does not say which task or component it means."""
    # One task of an array, and the first component of a heterogeneous job, has the id of the whole as its raw id.
    # So only together with `start` does that id name the part.
    chosen = [run for run in runs if run.id == entry.job or (run.raw_id == entry.job and entry.start)]
    if not chosen:
        chosen = [run for run in runs if run.raw_id == entry.job and not run.id.startswith(entry.job)]
    if not entry.start and len(chosen) < len(runs):
        return []
    return chosen


def _require_complete(run: JobRun, job: str) -> None:
    if not run.end:
        raise BadValue(f"{job} has not ended. Add the entry once it has.")
    if not run.start or not run.tres:
        raise BadValue(f"{job} never ran, so it cost nothing. Remove the entry.")
    if not run.qos:
        raise BadValue(f"accounting has only a part of {job}, as in the seconds after it ends. Run again.")
