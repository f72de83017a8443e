"""What dates and ended jobs have made due in the inventory that was last applied."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from .._ledger.limits import with_applied_limits
from .._ledger.questions import JOURNAL
from .._model.declared import Declared
from .._model.objects import RESERVATION, Key, Values
from .._model.view import CONF_FILES, JOBS, View
from .._plan.on_demand import resolved
from .._plan.plan import Aim
from .._plan.remit import Remit
from .._slurm.conf.parsed import Conf
from .._time.due import Due, due_between, feasible
from .features import contributions
from .goal import Goal, goal_of
from .last_applied import applied_by, last_applied
from .request import Request
from .unix_groups import with_group_members


class DueChanges(NamedTuple):
    now: Due
    once_jobs_end: Due  # with that, what would be due if the queue were empty


def due_changes(request: Request, view: View, time: int) -> DueChanges:
    applied = applied_by(request, view)
    if not applied.inventory or applied.is_unfinished or not _may_be_due(request, view, time):
        return DueChanges({}, {})
    request, declared = last_applied(request, view)
    declared = with_group_members(resolved(declared, view, request.owner, time), view)
    earlier = []
    for phase in applied.phases:
        goal, aim = _aim_at(request, declared, view, phase.since)
        earlier.append(goal.keeping(aim, phase.retiring, {}).aim.target)
    goal, aim = _aim_at(request, declared, view, time)
    target, live = goal.reach(aim, applied).aim.target, goal.view.live
    due = {**due_between(earlier, target, live), **dict(_of_reservations(declared, aim, view))}
    now = feasible(due, target, live.objects)
    return DueChanges(now, {**now, **due_between(earlier, aim.target, live)})


def _may_be_due(request: Request, view: View, time: int) -> bool:
    """So that most runs need not plan three times."""
    applied = applied_by(request, view)
    # One that does not repeat ends by itself.
    has_reservations = any(key.kind == RESERVATION and "repeat" in values for key, values in view.live.objects.items())
    return len(applied.phases) > 1 or bool(applied.retiring) or has_reservations or 0 < applied.next_date <= time


def _aim_at(request: Request, declared: Declared, view: View, time: int) -> tuple[Goal, Aim]:
    goal = goal_of(request, declared, view, time)
    declared = with_applied_limits(goal.expansion.declared, view.ask(JOURNAL), request.owner or "", view.live.objects)
    declared = contributions(request, declared, goal.view, Conf.of(view.ask(CONF_FILES))).declared
    return goal, goal.aim(declared, Remit(request.settings, request.owner))


def _of_reservations(declared: Declared, aim: Aim, view: View) -> Iterator[tuple[Key, Values | None]]:
    """Slurm repeats a reservation for ever, and deletes none that has jobs."""
    for key in view.live.due.keys() & aim.target.objects.keys():
        yield key, {"until": aim.target.objects[key].get("until", "")}
    for key in declared.ended.keys() & aim.target.removed.keys():
        if not any(key.name in job.reservations for job in view.ask(JOBS)):
            yield key, None
