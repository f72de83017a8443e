"""What the limits of both policies count across jobs, each under a number."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from ..._model.objects import Key
from ..effective import Effective, Limit, Place
from ..rules import ONE_JOB, TIME, TRES, TRES_MINUTES
from ..usage import Counter, counter_of, counters_of

FACTOR_STEPS = 1000  # so that a UsageFactor leaves whole numbers, which add up exactly
PER_MINUTE = 60 * FACTOR_STEPS


class Meter(NamedTuple):
    counter: Counter
    measure: str
    tres: str
    is_budget: bool

    @property
    def unit(self) -> int:
        """What it shows for 1 of a limit."""
        return PER_MINUTE if self.measure in (TIME, TRES_MINUTES) else 1


class Meters:
    def __init__(self) -> None:
        self.all: list[Meter] = []
        self._numbers: dict[Meter, int] = {}
        self._by_counter: defaultdict[Counter, list[int]] = defaultdict(list)

    def of(self, limit: Limit, association: Key) -> int | None:
        """None for a limit on one job, and for one that cannot be counted."""
        if limit.rule.among == ONE_JOB or why_not_counted(limit):
            return None
        meter = Meter(counter_of(limit, association), limit.rule.measure, limit.tres, limit.rule.is_budget)
        if meter not in self._numbers:
            self._numbers[meter] = len(self.all)
            self._by_counter[meter.counter].append(len(self.all))
            self.all.append(meter)
        return self._numbers[meter]

    def fed_from(self, policy: Effective, place: Place) -> list[int]:
        """Those that count a job there, even if their limit does not hold for it. Ask once all meters are known."""
        counters = counters_of(policy, place.association, [place.partition], [place.qos])
        return [number for counter in counters for number in self._by_counter.get(counter, ())]


def why_not_counted(limit: Limit) -> str:
    if limit.is_relative:
        return "it is a percentage of the partition"
    if limit.rule.among != ONE_JOB and (limit.rule.measure, limit.tres) == (TRES, "node"):
        return "which jobs share a node is up to the scheduler"
    return ""


def why_not_replayed(policy: Effective, limit: Limit) -> str:
    """Empty for a limit that the replay holds jobs to."""
    if not limit.rule.is_budget:
        return why_not_counted(limit)
    config = policy.facts.config
    if policy.decays(limit.holder):
        return "its usage decays"
    return "" if config.get("priorityusageresetperiod", "none").lower() == "none" else "its usage is reset"
