"""What one policy asks of each kind of past run. The rules are those of verdict.py and effective.py."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ..._model.releases import COMPONENTS_ARE_TRIED_TOGETHER
from ..effective import Effective, Limit, Place
from ..rules import QUEUED, RUNNING, TIME, TRES
from ..usage import Usage
from ..verdict import REFUSED, STARTS, Verdict, asked_of, at_submission, in_queue, may_be_at_fault
from .meters import FACTOR_STEPS, Meter, Meters, why_not_replayed
from .requests import Request, tres_of
from .schedule import Check, Demand


class _Gauge(NamedTuple):
    """A limit that jobs share."""

    limit: Limit
    meter: int
    reason: str


class _Load(NamedTuple):
    """As in a Demand, by meter."""

    queued: dict[int, int]
    held: dict[int, int]
    spent: dict[int, int]
    drained: dict[int, int]


class Demands:
    def __init__(self, policy: Effective, meters: Meters) -> None:
        self._policy, self._meters, self._nothing = policy, meters, Usage(policy)
        self._is_safe = "safe" in policy.enforced
        self._tries_together = COMPONENTS_ARE_TRIED_TOGETHER.holds_on(policy.facts.controller_version)
        self.gauges = cache(self._find_gauges)
        self._fed = cache(lambda place: meters.fed_from(policy, place))

    def _find_gauges(self, place: Place) -> list[_Gauge]:
        found = []
        for limit in self._policy.limits(place):
            meter = self._meters.of(limit, place.association)
            if meter is not None and not why_not_replayed(self._policy, limit):
                found.append(_Gauge(limit, meter, str(limit)))
        return found

    def unchecked(self, requests: Sequence[Request]) -> Demand:
        """Of a run that takes room as it really did."""
        load = _Load({}, {}, {}, {})
        for request in requests:
            for number in self._fed(request.place):
                self._count(load, number, self._meters.all[number], request)
        queued, held, spent, drained = (tuple(amounts.items()) for amounts in load)
        return Demand(queued=queued, held=held, spent=spent, drained=drained)

    def _count(self, load: _Load, number: int, meter: Meter, request: Request) -> None:
        def add(amounts: dict[int, int], amount: int) -> None:
            if amount:
                amounts[number] = amounts.get(number, 0) + amount

        shape = request.shape
        if meter.measure == QUEUED:
            add(load.queued, shape.tasks)
        elif shape.allocated:
            count = tres_of(shape.allocated).get(meter.tres, 0) if meter.tres else 1
            if meter.measure in (RUNNING, TRES):
                add(load.held, count)
                return
            rate = round(count * self._nothing.factor(request.place.qos) * FACTOR_STEPS)
            if meter.is_budget:
                add(load.spent, rate)
            if request.minutes and meter.measure != TIME and (self._is_safe or not meter.is_budget):
                add(load.held, rate * 60 * request.minutes)
                add(load.drained, 0 if meter.is_budget else rate)

    def of(self, requests: Sequence[Request], load: Demand) -> Demand:
        """`requests` are those of a job's components, and `load` is what `unchecked` gives for them."""
        verdict = self._alone(requests)
        reason = verdict.closed or (str(verdict.breaches[0].limit) if verdict.breaches else "")
        if verdict.outcome == REFUSED:
            return Demand(refusal=reason)
        to_submit = tuple(
            Check(meter, limit.amount - (1 if self._tries_together else len(requests)), why)
            for request in requests
            for limit, meter, why in self.gauges(request.place)
            if limit.rule.measure == QUEUED
        )
        to_start = tuple(self._checks(requests, load)) if requests[0].shape.allocated else ()
        too_much = next((check.reason for check in to_start if check.room < 0), "")
        if too_much and not reason and len(requests) > 1 and self._tries_together:
            return Demand(refusal=too_much)
        if reason := reason or too_much:
            return Demand(obstacle=reason, to_submit=to_submit, queued=load.queued)
        return load._replace(to_submit=to_submit, to_start=to_start)

    def _alone(self, requests: Sequence[Request]) -> Verdict:
        """On an empty cluster. Slurm judges what a job asks for, and before its start what it would get."""
        policy, waiting = self._policy, Verdict(STARTS)
        for request in requests:
            shape, place = request.shape, request.place
            asked = request.job(tres_of(shape.requested))
            if may_be_at_fault(policy, asked, place):
                verdict = at_submission(policy, self._nothing, asked, place)
                if verdict.outcome == REFUSED:
                    return verdict
                waiting = verdict if waiting.outcome == STARTS else waiting
            if waiting.outcome == STARTS and shape.allocated not in ("", shape.requested):
                given = request.job(tres_of(shape.allocated))
                if may_be_at_fault(policy, given, place):
                    waiting = in_queue(policy, self._nothing, given, place)
        for request in requests if len(requests) > 1 and not self._tries_together else ():
            alike = [one for one in requests if one.place.association == request.place.association]
            whole = sum((Counter(tres_of(one.shape.requested)) for one in alike), Counter())
            verdict = at_submission(policy, self._nothing, request.job(whole), request.place)
            if verdict.outcome == REFUSED:
                return verdict
        return waiting

    def _checks(self, requests: Sequence[Request], load: Demand) -> Iterator[Check]:
        held = dict(load.held)
        for request in requests:
            job = request.job(tres_of(request.shape.allocated))
            for limit, meter, reason in self.gauges(request.place):
                asked = None if limit.rule.measure == QUEUED else asked_of(self._policy, job, request.place, limit)
                if not asked:
                    continue
                unit = self._meters.all[meter].unit
                if limit.rule.is_budget and not self._is_safe:
                    yield Check(meter, limit.amount * unit - 1, reason)
                else:
                    together = held.get(meter, 0) if len(requests) > 1 else 0
                    yield Check(meter, limit.amount * unit - max(asked * unit, together), reason)
