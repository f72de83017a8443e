"""Declared limits that a QOS replaces."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from .._model.errors import listed
from .._model.objects import ASSOCIATION, QOS, ROOT, Key
from .effective import Effective, Limit, Open, Place, admits, numbers
from .rules import OF_QOS


class HiddenLimits:
    def __init__(self, policy: Effective) -> None:
        self._policy = policy
        fields = {field for key, values in policy.state.items() if key.kind == QOS for field in values}
        self._can_be_hidden = {OF_QOS[field].of_association for field in fields if field in OF_QOS}
        self._known: dict[object, list[str]] = {}

    def by_partitions(self, qos: Key, field: str) -> Iterator[str]:
        for partition, rules in self._policy.partitions.items():
            if rules.get("qos") and admits(rules, qos.name):
                winners = self._winners(Place(ROOT, partition, qos.name), qos, field).values()
                for other in {winner.holder for winner in winners}:
                    winner = f"{field} of its {other}"
                    yield f"In partition {partition}, {winner} replaces that of a QOS without OverPartQOS."

    def by_qos(self, key: Key, field: str) -> list[str]:
        """For an association or an account. It is usual that some QOS allow more, unless the limit is 0."""
        if field not in self._can_be_hidden:
            return []
        pairs = self._policy.open_to(key) if key.kind == ASSOCIATION else self._open_below.get(key, frozenset())
        is_zero = {tres: not amount for tres, amount in numbers(self._policy.state[key].get(field, "")).items()}
        alike = pairs, field, tuple(is_zero.items())
        if alike not in self._known:
            self._known[alike] = list(self._judged(key, field, pairs, is_zero))
        return self._known[alike]

    def _judged(self, key: Key, field: str, pairs: Open, is_zero: Mapping[str, bool]) -> Iterator[str]:
        places = [Place(key, *group[0]) for group in self._policy.with_alike_limits(pairs)]
        by_place = [self._winners(place, key, field) for place in places]
        for tres, stops_all in is_zero.items():
            winners = [found[tres] for found in by_place if tres in found]
            names = listed(sorted({f"{winner.field} of {winner.holder}" for winner in winners}))
            what = f"{field} for {tres}" if tres else field
            if winners and len(winners) == len(places):
                yield f"{what} does nothing, because {names} replaces it for every job, whichever is lower."
            elif winners and stops_all:
                yield f"A {what} of 0 does not stop all jobs, because {names} replaces it. Withdraw that QOS too."

    def _winners(self, place: Place, holder: Key, field: str) -> dict[str, Limit]:
        """By TRES, the limit of a QOS that hides this holder's."""
        return {
            hidden.tres: limit
            for limit in self._policy.limits(place)
            for hidden in limit.hides
            if limit.holder.kind == QOS and (hidden.holder, hidden.field) == (holder, field)
        }

    @cached_property
    def _open_below(self) -> Mapping[Key, Open]:
        """For each account, what is open to any user in it or below it."""
        found: defaultdict[Key, set[Open]] = defaultdict(set)
        for key in self._policy.state:
            if key.kind == ASSOCIATION:
                pairs = self._policy.open_to(key)
                for account in self._policy.chain(key)[1:]:
                    found[account].add(pairs)
        return {account: frozenset().union(*each) for account, each in found.items()}
