"""What dated entries would get wrong on a day that is still to come. Nobody watches the run that meets it."""

from __future__ import annotations

from collections.abc import Iterator

from .._kinds.kind import Proposal
from .._kinds.registry import references
from .._model.cluster import Live
from .._model.declared import Declared
from .._model.errors import Problem
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, Key, is_delta
from .._model.timeline import Allocation, day_or_time
from .._model.tree import ancestors
from .._model.values import items
from .._plan.checks import problems_of
from .layers import Timeline
from .temporary import by_object


def future_problems(timeline: Timeline, base: Declared, live: Live, now: int) -> Iterator[Problem]:
    """Each with the first day on which it shows."""
    ordinary = timeline.ordinary
    # The part of the ordinary policy that needs something which only a dated entry has.
    needy = {
        key: values
        for key, values in base.present.items()
        if key not in ordinary or any(other not in ordinary for __, __, other in references(key, values, True))
    }
    # Once all is over, whatever the entries have hidden of the ordinary policy shows again.
    last = max([0, *(one.period.end for one in timeline.entries), *(one.period.end for one in timeline.allocations)])
    seen = set()
    for time in sorted(time for time in {*_times_to_check(timeline), last} if time > now):
        layers = timeline.at(time)
        declared = Declared(
            present={**(base.present if time == last else needy), **layers.patches},
            paths={**base.paths, **layers.paths},
            field_paths={**base.field_paths, **layers.field_paths},
        )
        proposal = Proposal(declared, live, timeline.state_with(layers), timeline.facts)
        for problem in layers.problems or problems_of(proposal, {}):
            if problem not in seen:
                seen.add(problem)
                yield Problem(problem.path, f"from {day_or_time(time)} on, {problem.message}")


def _times_to_check(timeline: Timeline) -> set[int]:
    """An allocation fits by its making, unless it names what is not always there, or meets a temporary entry."""
    times = {time for entry in timeline.entries for time in entry.period}
    ordinary = timeline.ordinary
    touched = {key for entry in timeline.entries for key in entry.declared.present if _can_strand(entry.declared, key)}
    above = {account for key in touched for account in (key, *ancestors(ordinary, key))}
    for allocation in timeline.allocations:
        account = allocation.account
        is_met = account in above or not touched.isdisjoint(ancestors(ordinary, account))
        if is_met or not _names_only_the_ordinary(allocation, timeline):
            times.update(allocation.period)
    return times


def _names_only_the_ordinary(allocation: Allocation, timeline: Timeline) -> bool:
    named = [allocation.account, allocation.model, *(Key(QOS, name) for name in allocation.also_qos)]
    return all(key in timeline.ordinary for key in named if key)


def _can_strand(declared: Declared, key: Key) -> bool:
    """Whether it can leave somebody without access to their default QOS."""
    if key.kind not in (ACCOUNT, ASSOCIATION):
        return False
    values = declared.present[key]
    takes_away = any(member[0] == "-" for member in items(values.get("qos", "")))
    return takes_away or "parent" in values or _fixes_access(declared, key)


def _fixes_access(declared: Declared, key: Key) -> bool:
    values = declared.present[key]
    return "default_qos" in values or not is_delta(values.get("qos", "+"))


def against_allocations(timeline: Timeline) -> Iterator[Problem]:
    """An allocation sets the list of QOS and the default of its account, and the budget of its QOS."""
    naming = by_object(timeline.entries)
    for allocation in timeline.allocations:
        for entry in naming.get(allocation.qos, ()):
            yield Problem(entry.declared.path(allocation.qos), f"this is the QOS of {allocation}. Change that instead.")
        account = allocation.account
        for entry in naming.get(account, ()) if account in timeline.ordinary else ():
            if entry.period.overlaps(allocation.period) and _fixes_access(entry.declared, account):
                yield Problem(
                    entry.declared.path(account),
                    f"{entry} sets qos or default_qos of {account}, and so does {allocation} at the same time. "
                    "Use qos_add, or change the dates of one.",
                )
