"""What is worse in one schedule than in another, by user."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from ..._model.values import clock
from .requests import tres_of
from .runs import Runs
from .schedule import Demand, Schedule

_GPU = "gres/gpu"


class Harm:
    def __init__(self, runs: Runs, is_unjudged: Sequence[bool]) -> None:
        """`is_unjudged` is by kind."""
        self._runs, self._is_unjudged = runs, is_unjudged
        # Runs, each with the reason.
        self._refused: dict[int, str] = {}
        self._delayed: dict[int, str] = {}
        self._cut_short: dict[int, str] = {}
        self._waits: dict[int, int | None] = {}  # in seconds. None is for ever.
        self._size = cache(self._size_of)

    def find(self, before: Schedule, after: Schedule, demands: Sequence[Demand]) -> None:
        """`demands` are those of `after`. A run that would not start under the present policy either is left out."""
        runs, is_unjudged = self._runs, self._is_unjudged
        lost = before.refused.keys() | (before.waited.keys() - before.late.keys())

        def counts(run: int) -> bool:
            return not is_unjudged[runs.kind_of[run]] and run not in lost

        self._refused = {run: reason for run, reason in after.refused.items() if counts(run)}
        for run, reason in after.waited.items():
            wait = after.late[run] - before.late.get(run, runs.starts[run]) if run in after.late else None
            if (wait is None or wait > 0) and run not in after.refused and counts(run):
                self._delayed[run], self._waits[run] = reason, wait
        if any(demand.most_seconds for demand in demands):
            for run, kind in enumerate(runs.kind_of):
                most = demands[kind].most_seconds
                starts = run not in after.refused and (run in after.late or run not in after.waited)
                if most and runs.lengths[run] > most and starts and counts(run):
                    self._cut_short[run] = f"the default time limit is {clock(most)}"

    def to_json(self) -> dict[str, Any]:
        return {
            "refused": self._by_user(self._refused),
            "delayed": self._by_user(self._delayed, self._waits),
            "cut_short": self._by_user(self._cut_short),
        }

    def _by_user(self, reasons: Mapping[int, str], waits: Mapping[int, int | None] | None = None) -> list[Any]:
        """Those with the most jobs come first."""
        users = [kind[0].user for kind in self._runs.kinds]
        by_user: defaultdict[str, list[int]] = defaultdict(list)
        for run in sorted(reasons):
            by_user[users[self._runs.kind_of[run]]].append(run)
        rows = [{"user": user, **self._row(own, reasons, waits)} for user, own in by_user.items()]
        return sorted(rows, key=lambda row: (-len(row["jobs"]), row["user"]))

    def _row(
        self, own: Sequence[int], reasons: Mapping[int, str], waits: Mapping[int, int | None] | None
    ) -> dict[str, Any]:
        runs = self._runs
        jobs: dict[str, int] = {}  # each with the last of its runs
        cpu_seconds = gpu_seconds = 0
        for run in own:
            for job in runs.ids(run):
                jobs[job] = run
            cpus, gpus = self._size(runs.kind_of[run])
            cpu_seconds += cpus * runs.lengths[run]
            gpu_seconds += gpus * runs.lengths[run]
        counts = Counter(map(reasons.__getitem__, jobs.values()))
        return {
            "jobs": list(jobs),
            **({} if waits is None else {"waits": [waits[run] for run in jobs.values()]}),
            "cpu_hours": round(cpu_seconds / 3600, 3),
            "gpu_hours": round(gpu_seconds / 3600, 3),
            "reasons": [{"reason": reason, "jobs": count} for reason, count in counts.most_common()],
        }

    def _size_of(self, kind: int) -> tuple[int, int]:
        """CPUs and GPUs. A site may track only the types of its GPUs."""
        sizes = [tres_of(shape.allocated) for shape in self._runs.kinds[kind]]
        gpus = (one.get(_GPU) or sum(one[name] for name in one if name.startswith(f"{_GPU}:")) for one in sizes)
        return sum(one.get("cpu", 0) for one in sizes), sum(gpus)
