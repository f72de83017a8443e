"""For each limit that a plan changes: the most that people really used of it, beside the old and the new value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from ..._model.objects import ACCOUNT, ASSOCIATION, PARTITION, Key
from ..binding import slot
from ..effective import Effective, Limit, Place
from ..rules import ALL, MINIMUM, ONE_JOB, TIME, TRES_MINUTES
from ..verdict import asked_of
from .meters import Meters, why_not_replayed
from .requests import Request, tres_of
from .runs import Runs
from .schedule import Demand, Schedule

_HOLDERS = {ACCOUNT: "accounts", ASSOCIATION: "associations"}


class Changed(NamedTuple):
    limit: Limit  # the new one, or else the old
    before: int | None
    after: int | None


class _Row(NamedTuple):
    field: str
    tres: str
    holder: str
    unit: str
    who: str
    before: int | None
    after: int | None


class Peaks:
    def __init__(self, before: Effective, after: Effective, meters: Meters) -> None:
        self._before, self._after, self._meters = before, after, meters
        self._changed = cache(self._compare)
        self._shared: dict[_Row, int] = {}  # with the meter
        self._largest: dict[_Row, int] = {}  # of limits on one job
        self.not_replayed: defaultdict[str, set[str]] = defaultdict(set)  # the limits, by the reason

    def note(self, old: Request, new: Request) -> None:
        """Call it for every kind of run, before any Demand is made."""
        for row, limit in self._changed(old.place, new.place):
            if old.shape.allocated:
                asked = asked_of(self._before, old.job(tres_of(old.shape.allocated)), old.place, limit)
                self._largest[row] = max(self._largest.get(row, 0), asked or 0)

    def _compare(self, old: Place, new: Place) -> list[tuple[_Row, Limit]]:
        """Gives the limits on one job, and notes the others."""
        of_one_job = []
        for change in _changes(_limits(self._before, old), _limits(self._after, new)):
            limit, association = change.limit, new.association
            if change.after is not None and (why := why_not_replayed(self._after, limit)):
                self.not_replayed[why].add(f"{limit.field} of {limit.holder}")
            meter = self._meters.of(limit, association)
            if meter is not None:
                holder, among, name = self._meters.all[meter].counter
                self._shared[_row(change, _name(holder) if among == ALL else name)] = meter
            elif limit.rule.among == ONE_JOB and limit.field != MINIMUM and not limit.is_relative:
                of_one_job.append((_row(change, association.user), limit))
        return of_one_job

    def charts(self, runs: Runs, loads: Sequence[Demand]) -> list[dict[str, Any]]:
        """`loads` are by kind, and have no checks. Those who are nearest to the new line, or over it, come first."""
        peaks = dict(self._largest)
        if self._shared:
            watched = set(self._shared.values())
            # Of a budget, only what was spent counts, and not what running jobs might still have used.
            budgets = {meter for meter in watched if self._meters.all[meter].is_budget}
            demands = [load.narrowed(watched) for load in loads]
            if budgets:
                others = watched - budgets
                demands = [demand._replace(held=demand.narrowed(others).held) for demand in demands]
            shown = Schedule(runs, demands, len(self._meters.all)).peaks
            peaks.update({row: shown[meter] // self._meters.all[meter].unit for row, meter in self._shared.items()})
        charts: defaultdict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
        for row in sorted(filter(peaks.get, peaks), key=lambda row: (-_fullness(row, peaks[row]), row.who)):
            charts[row[:4]].append({"who": row.who, "most": peaks[row], "before": row.before, "after": row.after})
        return [{**dict(zip(_Row._fields, about)), "rows": rows} for about, rows in charts.items()]


def _limits(policy: Effective, place: Place) -> list[Limit]:
    of_partition = [one._replace(holder=Key(PARTITION, place.partition)) for one in policy.max_time(*place[1:])]
    return [*policy.limits(place), *of_partition]


def _changes(old: Sequence[Limit], new: Sequence[Limit]) -> Iterator[Changed]:
    before, after = ({slot(limit): limit for limit in limits} for limits in (old, new))
    for place, limit in {**before, **after}.items():
        amounts = [side[place].amount if place in side else None for side in (before, after)]
        if amounts[0] != amounts[1]:
            yield Changed(limit, *amounts)


def _row(change: Changed, who: str) -> _Row:
    limit = change.limit
    unit = {TIME: "minutes", TRES_MINUTES: "TRES minutes"}.get(limit.rule.measure, "TRES" if limit.tres else "jobs")
    holder = _HOLDERS.get(limit.holder.kind) or str(limit.holder)
    return _Row(limit.field, limit.tres, holder, unit, who, change.before, change.after)


def _name(holder: Key) -> str:
    return str(holder).removeprefix("association ")


def _fullness(row: _Row, peak: int) -> float:
    line = row.before if row.after is None else row.after
    return peak / line if line else float("inf")
