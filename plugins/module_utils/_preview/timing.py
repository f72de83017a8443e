"""The part that time has in a plan. Most inventories have no dates, and their runs do not even compile that code."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._features.steps import FeatureStep
from .._limits.effective import Effective
from .._model.dates import moment
from .._model.declared import Declared
from .._model.errors import BadValue, InvalidPolicy, Problem
from .._model.findings import Impact, Refusal
from .._model.notices import Notice
from .._model.objects import Key
from .._model.settings import RETIRE, Settings
from .._model.view import View
from .._plan.change import Change
from .._plan.on_demand import resolved
from .._plan.plan import Plan, aim_of, plan_for
from .._plan.remit import Remit
from .request import Request
from .unix_groups import with_group_members
from .work import Batch

_NOTHING = Batch((), {})


@dataclass(frozen=True)
class Findings:
    warnings: Sequence[Notice] = ()
    refusals: Sequence[Refusal] = ()
    impact: Sequence[Impact] = ()
    upcoming: Sequence[Mapping[str, Any]] = ()  # as the result has them
    allocations: Sequence[Mapping[str, Any]] = ()  # likewise


@dataclass(frozen=True)
class Course:
    """A plan, and what time adds to it."""

    plan: Plan
    changes: Sequence[Change]  # as they are listed
    reviewed: Sequence[Change]  # as the plan id covers them: whatever the queue holds, and whichever day it is
    removals: Sequence[Key]  # those that count towards max_removals
    dated: str = ""  # for the plan id: stands for the changes that depend on the day
    first: Batch = _NOTHING  # it comes before all other commands
    steps: Sequence[FeatureStep] = ()
    moves: Mapping[str, str] = field(default_factory=dict)  # pending jobs, each with its new QOS
    carried: Mapping[Key, Key] = field(default_factory=dict)  # removed, by their names as read: who gets their usage
    # Takes the policy that the plan leads to.
    findings: Callable[[Effective], Findings] = lambda policy: Findings()


@dataclass(frozen=True)
class Timing:
    """What an inventory declares at the time of a run, and the view as its plan is to take it."""

    declared: Declared
    view: View
    carries_usage: bool  # through a rename, for which it needs the ledger's journal

    def course(self, declared: Declared, remit: Remit) -> Course:
        """`declared` has what the ledger and the features have added since. Raises InvalidPolicy."""
        view = self.view
        plan = plan_for(aim_of(declared, view.live, view.record, view.facts, remit), view.facts, view.now)
        return Course(plan, plan.changes, plan.changes, [one.key for one in plan.changes if one.is_removal])


def time_of(settings: Settings, view: View) -> int:
    try:
        return moment(settings.as_of) if settings.as_of else view.now
    except BadValue as error:
        raise InvalidPolicy([Problem(("as_of",), str(error))]) from None


def timing_of(request: Request, declared: Declared, view: View) -> Timing:
    time = time_of(request.settings, view)
    declared = with_group_members(resolved(declared, view, request.owner, time), view)
    if not _has_to_do_with_time(request, declared, view):
        return Timing(declared, view, carries_usage=False)
    from .over_time import over_time

    return over_time(request, declared, view, time)


def _has_to_do_with_time(request: Request, declared: Declared, view: View) -> bool:
    if request.owner is None:
        return False
    settings, record = request.settings, view.record
    is_declared = any((declared.temporary, declared.allocations, declared.renamed_from, declared.rosters))
    is_recorded = request.owner in record.applied or any(one.owner == request.owner for one in record.renames)
    is_asked = settings.due_only or settings.when_busy == RETIRE
    return is_declared or is_recorded or is_asked or "reservations" in declared.source
