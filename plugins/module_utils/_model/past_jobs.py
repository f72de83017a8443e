"""Past jobs, as a replay needs them. There may be a million, so they are kept in columns of numbers."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .packing import packed_text, unpacked_text

PLAIN, TASK, COMPONENT = "", "_", "+"  # as in the ids 7, 7_1 and 7+1


class Shape(NamedTuple):
    """All of a run but its id and its times. Many runs have the same."""

    form: str  # PLAIN, TASK or COMPONENT
    tasks: int  # more than 1 for the part of an array that never started
    user: str
    account: str
    partition: str
    qos: str
    minutes: int | None  # its time limit
    requested: str  # as Slurm lists TRES
    allocated: str  # empty if it never started
    in_reservation: bool
    # Whether it is known to have named these. Otherwise it may have got the default.
    names_qos: bool
    names_time: bool


class Row(NamedTuple):
    number: int  # of the job, the array or the heterogeneous job
    part: int  # of the task or the component
    submitted: int  # a requeue sets this anew
    start: int  # if it never started, its end
    end: int  # if it has not ended, the time of reading
    shape: int  # an index


class PastRuns(NamedTuple):
    since: int
    dates: Sequence[str]  # the first and the last moment, in the controller's zone
    slices: Sequence[str]  # each is packed


def packed_slice(rows: Sequence[tuple[int, ...]], shapes: Iterable[Shape]) -> str:
    """`rows` are like Row."""
    return packed_text(json.dumps([list(shapes), *zip(*rows)], separators=(",", ":")))


def unpacked_rows(slices: Iterable[str]) -> tuple[list[tuple[int, ...]], list[Shape]]:
    """The rows of all, like Row, and the shapes that they refer to."""
    rows: list[tuple[int, ...]] = []
    known: dict[tuple[object, ...], int] = {}
    for word in slices:
        shapes, *columns = json.loads(unpacked_text(word))
        indexes = [known.setdefault(tuple(shape), len(known)) for shape in shapes]
        rows += zip(*columns[:-1], map(indexes.__getitem__, columns[-1]))
    return rows, [Shape._make(shape) for shape in known]
