"""What a run notes in the record about time, so that a later one can go on from there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from .._model.applied import Applied, Phase, Used
from .._model.objects import QOS, USER, State
from .._model.record import Record
from .._model.values import items
from .._model.view import QOS_SPENT
from .._plan.plan import Plan
from .._time.allocations import BUDGET, settled_use
from .goal import Goal
from .last_applied import applied_by, as_stored, digest_of
from .request import Request


def with_time_recorded(plan: Plan, request: Request, goal: Goal, phase: Phase, entries: State) -> Plan:
    """`entries` are the dated ones, as a diff shows them."""
    owner, old = request.owner or "", applied_by(request, goal.view)
    after = _applied_after(old, request, goal, phase, plan.target.objects)
    if not request.settings.due_only:
        after = replace(after, entries=entries)
    during = replace(
        old,
        is_unfinished=old.is_unfinished or old.digest != after.digest,
        phases=tuple(dict.fromkeys([*old.phases, phase])),
        added=old.added | after.added,
        lent=old.lent | after.lent,
    )
    used = {**goal.expansion.timeline.used, **dict(_leaving_minutes(plan, goal, old))}

    # With due_only and no stored inventory, nothing is declared. That is no revert.
    is_about_renames = bool(old.inventory) or not request.settings.due_only

    def noted(record: Record, applied: Applied, state: State | None) -> Record:
        """`state` is None while the run is under way."""
        by_owner = {**record.applied, owner: applied}
        others = [one for one in record.renames if one.owner != owner]
        moving, done = goal.renames.moving, goal.renames.done
        if state is not None:
            moving = [one._replace(is_done=one.kind == USER or one.old_key not in state) for one in moving]
        renames = [one for one in (*moving, *done) if state is None or one.new_key in state]
        return replace(
            record,
            applied={name: one for name, one in by_owner.items() if one != Applied()},
            renames=tuple(sorted([*others, *renames])) if is_about_renames else record.renames,
            used=used if state is None else settled_use(used, state),
        )

    return replace(
        plan,
        record_during=noted(plan.record_during, during, None),
        record_after=noted(plan.record_after, after, plan.target.objects),
    )


def _applied_after(old: Applied, request: Request, goal: Goal, phase: Phase, objects: State) -> Applied:
    expansion, base = goal.expansion, goal.expansion.base
    # What is retiring was added by an entry too, and must still count as that when it goes.
    lingering = {key for key in old.added if key in objects and key not in base.present}
    applied = replace(
        old, phases=(phase,), next_date=expansion.next_date, added=expansion.added | lingering, lent=expansion.lent
    )
    if request.settings.due_only:
        return applied
    can_become_due = base.temporary or base.allocations or "reservations" in base.source or phase.retiring
    return replace(
        applied,
        inventory=as_stored(base, request.settings) if can_become_due else "",
        digest=digest_of(base) if can_become_due else "",
        is_unfinished=False,
        rosters={roster.name: len(roster.lines) for roster in base.rosters},
    )


def _leaving_minutes(plan: Plan, goal: Goal, applied: Applied) -> Iterator[tuple[str, Used]]:
    """Of the allocations whose QOS the plan deletes."""
    view, used = goal.view, goal.expansion.timeline.used
    for key in applied.added & plan.target.removed.keys():
        values = view.live.objects[key]
        is_allocation = key.kind == QOS and BUDGET in values and "NoDecay" in items(values.get("flags", ""))
        if is_allocation and (spent := view.ask(QOS_SPENT).get(key)):
            yield key.name, Used(used[key.name].earlier if key.name in used else {}, spent)
