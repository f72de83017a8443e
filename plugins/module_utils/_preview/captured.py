"""A captured view: one that can answer for any inventory, and so for a merge request that is not written yet.

Where a live view asks about one name, this has a list of all that could be found. Here is its file, too.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from .._features.registry import load_planners
from .._ledger.history import JobRun
from .._ledger.job_choice import runs_by_job
from .._ledger.questions import JOB_RUNS
from .._model import serial
from .._model.errors import PolicyError, counted, listed, suggestion
from .._model.packing import packed_text, unpacked
from .._model.past_jobs import PastRuns
from .._model.questions import Answers, Question, Readers
from .._model.serial import serializable
from .._model.view import FORMAT, GROUP_MEMBERS, HAS_LOGIN, View

_MOST_UNPACKED = 100_000  # characters of one answer. Larger ones are compressed, and only unpacked if a plan asks.
_ANEW = "Capture the view anew."


@serializable
class CaptureOrder(NamedTuple):
    collection: str  # identifies the code that captures
    days: int = 0  # for which the view has all jobs
    # What the inventory names, since no list may have it.
    users: Sequence[str] = ()
    groups: Sequence[str] = ()
    jobs: Sequence[str] = ()


@serializable
class Directory(NamedTuple):
    """The controller's Unix users and groups."""

    logins: frozenset[str]
    no_logins: frozenset[str]  # names that were tried
    groups: Mapping[str, Sequence[str] | None]  # None for one that Slurm names, and that does not exist
    is_whole: bool  # as far as can be told: a directory service may answer for names that it does not list


@serializable
class PastJobs(NamedTuple):
    """Each job has all its runs and tasks."""

    runs: Sequence[JobRun]
    named: frozenset[str]  # the ids that were asked for, whatever their age
    days: int


DIRECTORY: Question[Directory] = Question("directory")
PAST_JOBS: Question[PastJobs] = Question("past jobs")
TIME_ZONE: Question[str] = Question("time zone")  # a value for TZ; empty if it is not known


def as_file(view: View, collection: str) -> str:
    known, large = dict(view.answers.known()), {}
    for key in [key for key in known if len(key) == 1]:
        text = serial.dumps(known[key])
        if len(text) > _MOST_UNPACKED:
            large[key[0]] = packed_text(text)
            del known[key]
    captured_at = datetime.fromtimestamp(view.now).astimezone().isoformat()
    data = {"format": FORMAT, "cluster": view.facts.cluster, "captured_at": captured_at, "collection": collection}
    data.update(json.loads(replace(view, answers=Answers(known=known)).saved()), packed=large)
    return _sealed(data)


def with_past_runs(file: str, past: PastRuns) -> str:
    data = {name: value for name, value in json.loads(file).items() if name != "sha256"}
    return _sealed({**data, "past_runs": past._asdict()})


def _sealed(data: Mapping[str, Any]) -> str:
    return json.dumps({**data, "sha256": _digest(data)}) + "\n"


def _digest(data: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


class Captured(NamedTuple):
    view: View  # its `now` is the time of the capture
    captured_at: str
    collection: str
    past_runs: PastRuns | None = None  # for a replay

    @classmethod
    def from_file(cls, content: bytes) -> Captured:
        """Raises PolicyError, with a message that goes on from the file's name."""
        try:
            data = json.loads(content)
            if data["format"] > FORMAT:
                raise PolicyError(
                    f"has format {data['format']}, from a newer hpc_policy.slurm. Plan with the release that has "
                    "captured it."
                )
            is_intact = data.pop("sha256") == _digest(data)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise PolicyError(f"is damaged, or is no view ({type(error).__name__}: {error}). {_ANEW}") from None
        if not is_intact:
            raise PolicyError(f"is damaged, or was edited: its content does not fit its checksum. {_ANEW}")
        load_planners()
        large, past = data.pop("packed"), data.pop("past_runs", None)
        view = View.loaded(json.dumps(data))
        readers: Readers = {
            **{Question(name): partial(unpacked, word, object) for name, word in large.items()},
            HAS_LOGIN: lambda name: _has_login(answers.ask(DIRECTORY), name),
            GROUP_MEMBERS: lambda name: _members(answers.ask(DIRECTORY), name),
            JOB_RUNS: lambda jobs: _runs(answers.ask(PAST_JOBS), jobs),
        }
        answers: Answers = Answers(readers, view.answers.known())
        view = replace(view, answers=answers, is_captured=True)
        return cls(view, data["captured_at"], data["collection"], PastRuns(**past) if past else None)


def _has_login(directory: Directory, name: str) -> bool:
    """In doubt, yes. The plan lists that as a check that was not made."""
    return name in directory.logins or not (directory.is_whole or name in directory.no_logins)


def _members(directory: Directory, group: str) -> Sequence[str] | None:
    if group not in directory.groups:
        raise PolicyError(
            f"The view has no Unix group {group}, whose members the plan depends on."
            f"{suggestion(group, directory.groups)} If the group is new, or the controller's directory does not list "
            "its groups, capture the view with this inventory, or preview on the cluster."
        )
    return directory.groups[group]


def _runs(past: PastJobs, jobs: Sequence[str]) -> Sequence[JobRun]:
    known = runs_by_job(past.runs)
    if lacking := [job for job in jobs if job not in known and job not in past.named]:
        raise PolicyError(
            f"The ledger names job {listed(lacking)}, which the view lacks: it has only the newest jobs of the "
            f"{counted(past.days, 'day')} before its capture. Check the id. If it is right, capture the view with "
            "this inventory, or preview on the cluster."
        )
    return past.runs
