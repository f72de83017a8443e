"""A replay on the control node: having the past jobs read, or taking them from a view, and judging them."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from ansible.utils.display import Display

from ..module_utils._limits.replay.replay import replay
from ..module_utils._limits.replay.sides import Sides
from ..module_utils._model.dates import moment, stamp
from ..module_utils._model.errors import PolicyError
from ..module_utils._model.packing import packed_text, unpacked
from ..module_utils._model.past_jobs import PastRuns, Row, unpacked_rows
from ..module_utils._preview.captured import Captured
from .view_file import in_zone_of

MODULE = "hpc_policy.slurm.past_jobs"
_SECONDS_OF_A_CALL = 15
_END = Row._fields.index("end")


def read_past_runs(since: str, call: Callable[[dict[str, Any]], dict[str, Any]], cluster: str) -> PastRuns:
    """`call` runs the module with these as its option `internal`."""
    slices: list[str] = []
    cursor, runs = None, 0
    while True:
        result = call({"since": since, "seconds": _SECONDS_OF_A_CALL, "cursor": cursor})
        if result.get("failed"):
            raise PolicyError(str(result.get("msg")))
        slices += result["slices"]
        cursor, runs = result["cursor"], runs + result["runs"]
        Display().display(f"{cluster}: reading past jobs: {result['percent']}% done, {runs:,} so far")
        if result["percent"] == 100:
            return PastRuns(result["since"], result["dates"], slices)


def past_runs_in(captured: Captured, since: str, prefix: str) -> PastRuns:
    past = captured.past_runs
    with in_zone_of(captured.view):
        start = moment(since)
        date = stamp(start)
    if past is None or not past.since <= start <= captured.view.now:
        held = "no jobs for a replay" if past is None else "the jobs from {} to {}".format(*past.dates)
        raise PolicyError(
            f"The view has {held}. Capture it with {prefix}replay_since={since}, or preview on the cluster."
        )
    return past._replace(since=start, dates=[date, past.dates[1]])


def packed_replay(sides: str, past: PastRuns) -> str:
    rows, shapes = unpacked_rows(past.slices)
    found = replay(unpacked(sides, Sides), [row for row in rows if row[_END] >= past.since], shapes)
    return packed_text(json.dumps({"since": past.dates[0], "until": past.dates[1], **found}))
