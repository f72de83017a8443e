"""A replay: the past jobs under the present policy and under the proposed one, and what is worse under the second."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..._model.errors import counted, listed
from ..._model.past_jobs import Shape
from ..._model.releases import JOBS_CAN_NAME_SEVERAL_QOS
from .demands import Demands
from .harm import Harm
from .meters import Meters
from .peaks import Peaks
from .requests import Request, Requests
from .runs import Runs
from .schedule import Demand, Schedule
from .sides import Sides

NO_SCHEDULER = (
    "This is no scheduler. Each job keeps its real request, start and length, unless a limit would have refused or "
    "held it. Priorities, free nodes, dependencies and what people would have done about it play no part."
)
_WEIGHTS = "tres_billing_weights"


def replay(sides: Sides, rows: Sequence[tuple[int, ...]], shapes: Sequence[Shape]) -> dict[str, Any]:
    """`replay` as plan.json has it, without the dates."""
    return _Replay(sides, Runs(rows, shapes)).to_json()


class _Replay:
    def __init__(self, sides: Sides, runs: Runs) -> None:
        self._sides, self._runs, self._meters = sides, runs, Meters()
        self._policies = before, after = sides.policies()
        self._peaks = Peaks(before, after, self._meters)
        requests = Requests(sides, before, after)
        # By kind: the requests of its components before, and those after.
        self._requests: list[Sequence[Sequence[Request]]] = [list(zip(*map(requests.of, kind))) for kind in runs.kinds]
        self._is_gone = [any(map(requests.is_gone, old)) for old, __ in self._requests]
        self._jobs: Counter[int] = Counter(runs.kind_of)  # those that ran, by kind
        self._jobs.subtract(runs.kind_of[run] for run in runs.earlier)
        for index, kind in enumerate(runs.kinds):
            self._jobs[index] *= len(kind) if kind[0].allocated else 0

    def to_json(self) -> dict[str, Any]:
        runs, sides = self._runs, [Demands(policy, self._meters) for policy in self._policies]
        for (old, new), is_gone in zip(self._requests, self._is_gone):
            for one, other in () if is_gone else zip(old, new):
                sides[0].gauges(one.place)
                sides[1].gauges(other.place)
                self._peaks.note(one, other)
        loads = [[side.unchecked(requests[index]) for requests in self._requests] for index, side in enumerate(sides)]
        before, after = (list(self._demands(side, index, loads[index])) for index, side in enumerate(sides))
        harm = Harm(runs, [is_gone or not kind[0].allocated for kind, is_gone in zip(runs.kinds, self._is_gone)])
        if before != after:
            harm.find(self._schedule(before), self._schedule(after), after)
        return {
            "jobs": sum(self._jobs.values()),
            **harm.to_json(),
            "limits": self._peaks.charts(runs, loads[1]),
            "notes": [NO_SCHEDULER, *self._guesses(), *self._gaps()],
        }

    def _schedule(self, demands: Sequence[Demand]) -> Schedule:
        checked = {check.meter for demand in demands for check in (*demand.to_submit, *demand.to_start)}
        return Schedule(self._runs, [demand.narrowed(checked) for demand in demands], len(self._meters.all))

    def _demands(self, side: Demands, index: int, loads: Sequence[Demand]) -> Iterator[Demand]:
        for requests, is_gone, load in zip(self._requests, self._is_gone, loads):
            demand = load if is_gone else side.of(requests[index], load)
            shorter = [one.minutes for old, one in zip(requests[0], requests[index]) if _is_shorter(one, old)]
            yield demand._replace(most_seconds=60 * min(filter(None, shorter))) if shorter and not is_gone else demand

    def _guesses(self) -> Iterator[str]:
        counts: defaultdict[str, int] = defaultdict(int)
        for kind, (old, new) in enumerate(self._requests):
            if self._is_gone[kind]:
                counts["gone"] += self._jobs[kind]
                continue
            counts["qos"] += self._jobs[kind] * (old[0].place.qos != new[0].place.qos)
            counts["time"] += self._jobs[kind] * (old[0].minutes != new[0].minutes)
        jobs: Mapping[str, str] = {name: counted(count, "job") for name, count in counts.items() if count}
        if "gone" in jobs:
            yield f"Not judged: {jobs['gone']} of associations or QOS that are gone. They count towards others' limits."
        if "qos" in jobs and not JOBS_CAN_NAME_SEVERAL_QOS.holds_on(self._sides.facts.version):
            yield (
                f"This Slurm does not store which QOS a job asked for. So {jobs['qos']} that ran under the default QOS "
                "got the new default, although some may have named the old one."
            )
        if "time" in jobs:
            yield (
                f"Slurm does not store whether a script asked for a time limit. So {jobs['time']} that had the default "
                "limit got the new default. One that names the old limit may be refused instead."
            )

    def _gaps(self) -> Iterator[str]:
        for why, limits in sorted(self._peaks.not_replayed.items()):
            yield f"Not replayed, as {why}: {listed(sorted(limits), rest='the plan has all')}."
        if any(meter.is_budget for meter in self._meters.all):
            yield "Budgets begin unspent."
        old, new = (policy.partitions for policy in self._policies)
        if any(old[name].get(_WEIGHTS) != new[name].get(_WEIGHTS) for name in old.keys() & new.keys()):
            yield f"Jobs keep the billing that they had, whatever the new {_WEIGHTS}."
        if self._sides.has_features:
            yield "What the plan changes in installed hooks, services and generated partitions is not replayed."


def _is_shorter(new: Request, old: Request) -> bool:
    return bool(new.minutes) and (old.minutes is None or (new.minutes or 0) < old.minutes)
