"""How much of each allocation is used, and what would keep one from working as it is meant to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from .._limits.effective import Effective, Place
from .._model.cluster import Facts
from .._model.errors import listed
from .._model.notices import Acknowledged, Notice
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, Key, State
from .._model.timeline import Allocation, Temporary, day_or_time, hours
from .._model.tres import amounts
from .._model.values import items
from .._model.view import QOS_SPENT, View
from .allocations import BUDGET, grouped_by_account, settled_use
from .listing import SOON

_NEARLY_SPENT = 0.9
_MONTHS_OF_RESETS = {"monthly": range(1, 13), "quarterly": (1, 4, 7, 10), "yearly": (1,)}


@dataclass(frozen=True)
class Balance:
    allocation: Allocation
    granted: Mapping[str, int]  # minutes by TRES, with what the ledger's entries with method limit have added
    used: Mapping[str, int]
    time: int

    @property
    def status(self) -> str:
        period = self.allocation.period
        if period.holds_at(self.time):
            return "spent" if any(self.used[tres] >= self.granted[tres] for tres in self.granted) else "in force"
        return "to come" if self.time < period.start else "over"

    def to_json(self) -> dict[str, Any]:
        allocation = self.allocation
        return {
            "name": allocation.qos.name,
            "account": allocation.account.name,
            "from": allocation.period.first,
            "until": allocation.period.last,
            "status": self.status,
            "hours": {
                tres: {"granted": hours(most), "used": hours(self.used[tres]), "left": hours(self._left(tres))}
                for tres, most in self.granted.items()
            },
        }

    def _left(self, tres: str) -> int:
        return max(self.granted[tres] - self.used[tres], 0)

    def warnings(self) -> Iterator[Notice]:
        allocation = self.allocation
        if not allocation.period.holds_at(self.time):
            return
        about = allocation.qos.name, allocation.account.name
        left = {tres: f"{hours(self._left(tres))} of {hours(most)} {tres} hours" for tres, most in self.granted.items()}
        if low := [left[tres] for tres, most in self.granted.items() if self.used[tres] >= _NEARLY_SPENT * most]:
            message = f"The {allocation} has {listed(low)} left. Without any, its jobs wait."
            yield Notice("allocation_spent", allocation.path, message, about)
        if self.status != "spent" and allocation.period.end <= self.time + SOON:
            message = f"The {allocation} ends after {allocation.period.last}, with {listed(left.values())} left."
            yield Notice("allocation_ends", allocation.path, message, about)


def balances(allocations: Sequence[Allocation], state: State, view: View, time: int) -> list[Balance]:
    """`state` has the budgets of their QOS."""
    result, used = [], settled_use(view.record.used, view.live.objects)
    for allocation in allocations:
        qos = allocation.qos
        earlier = used[qos.name].earlier if qos.name in used else {}
        spent = view.ask(QOS_SPENT).get(qos, {}) if qos in view.live.objects else {}
        limits, granted = amounts(state.get(qos, {}).get(BUDGET, "")), {}
        for tres, minutes in allocation.minutes.items():
            by_ledger = limits[tres] - max(minutes - earlier.get(tres, 0), 0) if tres in limits else 0
            granted[tres] = minutes + by_ledger
        total = {tres: earlier.get(tres, 0) + spent.get(tres, 0) for tres in granted}
        result.append(Balance(allocation, granted, total, time))
    return result


def settings_warnings(
    allocations: Sequence[Allocation], policy: Effective, now: int, acknowledged: Acknowledged
) -> Iterator[Notice]:
    """For those that are not over. Allocations for which the same holds share a warning."""
    own_budgets: dict[Key, list[Key]] = {}  # each account: those at or below it that have a budget
    for key, values in policy.state.items():
        if key.kind in (ACCOUNT, ASSOCIATION) and BUDGET in values:
            for account in policy.chain(key):
                own_budgets.setdefault(account, []).append(key)
    by_account = grouped_by_account(allocations)
    found: dict[tuple[str, str], list[Allocation]] = {}
    for allocation in allocations:
        causes = [
            *_not_enforced(allocation, policy),
            *_reset(allocation, policy.facts, now),
            *_hidden_budgets(allocation, policy, own_budgets.get(allocation.account, ())),
            *_other_allocations(allocation, by_account, policy),
        ]
        for cause in dict.fromkeys(causes):
            if not acknowledged.covers(cause[0], (allocation.qos.name, allocation.account.name)):
                found.setdefault(cause, []).append(allocation)
    for (name, text), concerned in found.items():
        yield Notice(name, concerned[0].path, f"{text} This concerns {listed(concerned, 5)}.")


def _not_enforced(allocation: Allocation, policy: Effective) -> Iterator[tuple[str, str]]:
    if "limits" not in policy.enforced:
        yield "allocation_not_enforced", "No allocation runs out until AccountingStorageEnforce has `limits`."
    elif "safe" not in policy.enforced:
        text = "Slurm ends running jobs when an allocation runs out, unless AccountingStorageEnforce has `safe`."
        yield "allocation_kills_jobs", text
    if "qos" not in policy.enforced:
        yield (
            "allocation_not_enforced",
            "A job can go around an allocation by naming any QOS, until AccountingStorageEnforce has `qos`.",
        )
    if not policy.facts.counts_usage:
        yield "allocation_not_enforced", "Slurm counts no hours until PriorityType is priority/multifactor."
    if policy.state.get(allocation.qos, {}).get("usage_factor") == "0":
        yield "allocation_not_enforced", "An allocation that is like a QOS with a usage_factor of 0 counts no hours."


def _reset(allocation: Allocation, facts: Facts, now: int) -> Iterator[tuple[str, str]]:
    period = facts.config.get("priorityusageresetperiod", "none").lower()
    if period == "now":
        yield "allocation_reset", "With PriorityUsageResetPeriod=NOW, each start of slurmctld fills an allocation up."
    elif period in ("daily", "weekly", *_MONTHS_OF_RESETS):
        reset = _next_reset(period, max(now, allocation.period.start))
        if reset < allocation.period.end:
            setting = f"PriorityUsageResetPeriod={period.upper()}"
            yield "allocation_reset", f"With {setting}, Slurm forgets the used hours on {day_or_time(reset)}."


def _next_reset(period: str, after: int) -> int:
    day = datetime.fromtimestamp(after).replace(hour=0, minute=0, second=0)
    while True:
        day += timedelta(days=1)
        is_in_calendar = day.day == 1 and day.month in _MONTHS_OF_RESETS.get(period, ())
        if period == "daily" or (period == "weekly" and day.isoweekday() == 7) or is_in_calendar:
            return int(day.timestamp())


def _hidden_budgets(allocation: Allocation, policy: Effective, below: Sequence[Key]) -> Iterator[tuple[str, str]]:
    qos = allocation.qos
    pairs = frozenset((partition, qos.name) for partition in policy.partitions)
    for partition, __ in (alike[0] for alike in policy.with_alike_limits(pairs)):
        for holder in {allocation.account, *below}:
            for limit in policy.limits(Place(holder, partition, qos.name)):
                if limit.field != BUDGET:
                    continue
                if limit.holder == qos:
                    for other in limit.hides:
                        yield "allocation_hides", f"An allocation replaces this for its jobs: {other}."
                elif any(other.holder == qos for other in limit.hides):
                    yield "allocation_hidden", f"In partition {partition}, this replaces an allocation: {limit}."


def _other_allocations(
    allocation: Allocation, by_account: Mapping[Key, Sequence[Allocation]], policy: Effective
) -> Iterator[tuple[str, str]]:
    for account in policy.chain(allocation.account)[1:]:
        for other in by_account.get(account, ()):
            if other.period.overlaps(allocation.period):
                yield "allocation_hides", f"Jobs under the allocation of a sub-account do not count towards {other}."


def ways_around(entries: Sequence[Temporary], allocations: Sequence[Allocation], policy: Effective) -> Iterator[Notice]:
    by_account = grouped_by_account(allocations)
    for entry in entries:
        for key, values in entry.declared.present.items():
            if key.kind not in (ACCOUNT, ASSOCIATION) or key not in policy.state:
                continue
            given = {Key(QOS, member.lstrip("+")) for member in items(values.get("qos", "")) if member[0] != "-"}
            above = [one for account in policy.chain(key) for one in by_account.get(account, ())]
            meeting = [one for one in above if one.period.overlaps(entry.period)]
            if meeting and (others := sorted(given - {one.qos for one in above})):
                message = f"The jobs of {key} with {listed(others)} do not count towards {meeting[0]}."
                yield Notice("allocation_gone_around", entry.declared.path(key, "qos"), message, (entry.id,))
