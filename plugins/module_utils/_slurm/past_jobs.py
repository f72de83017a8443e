"""Reading a long stretch of past jobs, in slices that slurmdbd can bear. It gets one query at a time."""

from __future__ import annotations

import re
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from .._model.cluster import Facts
from .._model.command import Command
from .._model.errors import SlurmError
from .._model.notation import task_numbers
from .._model.past_jobs import Shape, packed_slice
from .._model.releases import JOBS_CAN_NAME_SEVERAL_QOS
from .._model.values import seconds
from .history import SACCT
from .runner import EPOCH, Runner, reading
from .table import ask

FIRST_WIDTH = 3600
_MOST_WIDTH = 7 * 24 * 3600
_ROWS = 20_000  # at which a slice aims
# With these, sacct selects by the time of the end, so that no run is in two slices.
_ENDED = "--state=BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,TO"
_OF_SHAPE = ["User", "Account", "Partition", "QOS", "TimelimitRaw", "ReqTRES", "AllocTRES", "Reservation"]
# No time here depends on the zone. Without TZ, sacct spends a third of its time looking at /etc/localtime.
_ENVIRONMENT = {**EPOCH, "TZ": "UTC0", "SLURM_BITSTR_LEN": "0"}
_TOO_MUCH = re.compile(r"exceeds size limit|Too wide of a date range")
_ID = re.compile(r"([0-9]+)([_+]?)([0-9]*)")
_NAMES_TIME = re.compile(r" (?:-t ?|--time[ =])[0-9]")


class Cursor(NamedTuple):
    start: int  # of the next slice
    width: int = FIRST_WIDTH


class Slice(NamedTuple):
    packed: str  # empty if it has no runs
    runs: int
    next: Cursor
    is_last: bool


class _Printed(NamedTuple):
    text: str
    next: Cursor
    is_last: bool


class Reader:
    def __init__(self, runner: Runner, facts: Facts) -> None:
        self._runner = runner
        self._of_shape = [*_OF_SHAPE, *["QOSREQ"] * JOBS_CAN_NAME_SEVERAL_QOS.holds_on(facts.version)]
        # SubmitLine is a user's text. With a separator that nobody knows, none of its lines can pass for a job.
        self._separator = f"|{secrets.token_hex(4)}|"
        # slurmdbd exempts operators from this limit, but a site has set it for a reason.
        most = re.search(r"^MaxQueryTimeRange *= *([0-9][-0-9:]*)", ask(runner, "show", "config"), re.M)
        self._most_width = min(max(seconds(most.group(1)), 1), _MOST_WIDTH) if most else _MOST_WIDTH

    def slices(self, cursor: Cursor, deadline: float) -> Iterator[Slice]:
        """Up to now, or until the deadline has passed. sacct prints the next while one is parsed."""
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(self._printed, cursor)
            goes_on = True
            while goes_on:
                printed = coming.result()
                if goes_on := not printed.is_last and time.monotonic() < deadline:
                    coming = pool.submit(self._printed, printed.next)
                yield self._parsed(printed)

    def _printed(self, cursor: Cursor) -> _Printed:
        start, width, after_now = cursor.start, min(cursor.width, self._most_width), int(time.time()) + 1
        is_last = start + width >= after_now  # that one has the jobs that have not ended, too
        window = [_ENDED, f"--endtime=uts{start + width - 1}"] if not is_last else [f"--endtime=uts{after_now}"]
        columns = ",".join(["JobID", "Submit", "Start", "End", *self._of_shape, "SubmitLine"])
        options = ["--duplicates", f"--delimiter={self._separator}", f"--format={columns}", f"--starttime=uts{start}"]
        output = self._runner.attempt(Command([*SACCT, *options, *window]), _ENVIRONMENT)
        if output.code and width > 1 and _TOO_MUCH.search(output.stderr):
            return self._printed(Cursor(start, width // 2))
        if output.code:
            raise SlurmError(f"The past jobs could not be read. sacct said: {output.stderr.strip()}")
        growth = min(_ROWS / (output.stdout.count("\n") + 1), 2)
        following = after_now if is_last else start + width
        return _Printed(output.stdout, Cursor(following, max(int(width * growth), 1)), is_last)

    @reading("sacct")
    def _parsed(self, printed: _Printed) -> Slice:
        separator, until = self._separator, printed.next.start
        shapes: list[Shape] = []
        known: dict[tuple[object, ...], int] = {}
        rows = []
        for line in printed.text.split("\n"):
            if separator not in line:
                continue
            job, submitted, start, end, rest = line.split(separator, 4)
            of_shape, __, command = rest.rpartition(separator)
            number, form, part = _ID.findall(job)[0]
            tasks = len(task_numbers(job)) if form and not part else 1
            key = form, tasks, of_shape, bool(_NAMES_TIME.search(command))
            if key not in known:
                known[key] = len(shapes)
                shapes.append(_shape(form, tasks, of_shape.split(separator), key[-1]))
            times = _times(start, end, shapes[known[key]], until)
            rows.append((int(number), int(part or -1), int(submitted), *times, known[key]))
        return Slice(packed_slice(rows, shapes) if rows else "", len(rows), printed.next, printed.is_last)


def _shape(form: str, tasks: int, cells: list[str], names_time: bool) -> Shape:
    user, account, partition, qos, limit, requested, allocated, reservation, *named_qos = cells
    minutes = int(limit) if limit.isdecimal() else None
    place = user, account, partition.partition(",")[0], qos
    return Shape(form, tasks, *place, minutes, requested, allocated, bool(reservation), any(named_qos), names_time)


def _times(start: str, end: str, shape: Shape, until: int) -> tuple[int, int]:
    last = int(end) if end.isdecimal() else until
    if not shape.allocated or not start.isdecimal():
        return last, last
    if not end.isdecimal() and shape.minutes:  # slurmdbd may have missed its end
        last = min(last, int(start) + 60 * shape.minutes)
    return int(start), max(last, int(start))
