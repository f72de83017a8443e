"""The course of a run whose inventory has dates, renames or leavers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .._features.feature import POLICY
from .._kinds.user import rename_command
from .._model.declared import Declared
from .._model.errors import InvalidPolicy, Problem
from .._model.objects import ACCOUNT, NAME, USER, Key
from .._model.renaming import of_users, renamed
from .._model.view import View
from .._plan.change import MODIFY, Change
from .._plan.plan import Aim, Plan, changes_for, plan_for
from .._plan.remit import Remit
from .._time.due import marked, narrowed
from .._time.future import future_problems
from .._time.listing import described, entry_changes
from .._time.moves import steps_for
from .._time.rosters import no_logins
from .due import DueChanges, due_changes
from .goal import Goal, Reach, closing_last, goal_of
from .last_applied import applied_by, digest_of
from .request import Request
from .time_findings import TimeFindings
from .time_record import with_time_recorded
from .timing import Course, Timing
from .work import Batch


def over_time(request: Request, declared: Declared, view: View, time: int) -> Timing:
    goal = goal_of(request, declared, view, time)
    if POLICY not in request.parts:  # then only a feature's own objects change
        return Timing(goal.expansion.declared, goal.view, carries_usage=False)
    declared = goal.expansion.declared.with_findings(no_logins(declared.rosters, view))
    return _OverTime(declared, goal.view, bool(goal.renames.with_usage), request, goal, view)


@dataclass(frozen=True)
class _OverTime(Timing):
    request: Request
    goal: Goal
    as_read: View

    def course(self, declared: Declared, remit: Remit) -> Course:
        request, goal, due_only = self.request, self.goal, self.request.settings.due_only
        applied, time = applied_by(request, self.view), goal.expansion.time
        due = due_changes(request, self.as_read, time)
        aim = goal.aim(declared, remit)
        reach = goal.reach(aim, applied)
        limited = closing_last(reach.aim, {*reach.phase.retiring, *goal.expansion.closed})
        plan = plan_for(narrowed(limited, due.now) if due_only else limited, self.view.facts, self.view.now)

        digest = digest_of(goal.expansion.base)
        is_new = not due_only and (digest != applied.digest or applied.is_unfinished)
        if is_new and (problems := list(self._future_problems())):
            raise InvalidPolicy(problems)
        entries = applied.entries if due_only else described(goal.expansion.base)
        others = [*self._renames_of_users(), *entry_changes(applied.entries, entries)]
        changes = [*others, *marked([self._with_notes(change, reach) for change in plan.changes], due.now)]
        plan = with_time_recorded(plan, request, goal, reach.phase, entries)

        unreviewed = [] if due_only else self._unreviewed(aim, reach, plan, due)
        reviewed, dated = [*others, *unreviewed], ""
        if due_only or not any(change.without_due() for change in changes):
            reviewed = []
        elif is_new and (entries or applied.entries):
            of_entries = self._objects_of_entries()
            reviewed, dated = [change for change in reviewed if change.key not in of_entries], digest
        else:
            reviewed = reviewed or changes
        return Course(
            plan=plan,
            changes=changes,
            reviewed=reviewed,
            removals=[one.key for one in unreviewed if one.is_removal and not self._has_successor(one.key, aim)],
            dated=dated,
            first=self._renaming(),
            steps=steps_for(reach.moves, self.view),
            moves=reach.moves,
            carried=dict(self._carried(plan)),
            findings=TimeFindings(request, goal, reach, aim, self.as_read).of,
        )

    def _future_problems(self) -> Iterator[Problem]:
        expansion = self.goal.expansion
        return future_problems(expansion.timeline, expansion.base, self.view.live, self.view.now)

    def _unreviewed(self, aim: Aim, reach: Reach, plan: Plan, due: DueChanges) -> list[Change]:
        """The changes as they would be with an empty queue, without those that an earlier review has covered."""
        changes = changes_for(aim) if reach.phase.retiring else plan.changes
        parts = (change.without_due() for change in marked(changes, due.once_jobs_end))
        return [part for part in parts if part]

    def _objects_of_entries(self) -> set[Key]:
        """Those that a dated entry has a part in, on whichever day."""
        keys = self.goal.expansion.timeline.at(None).patches.keys()
        return {*keys, *(Key(USER, key.user) for key in keys if key.user)}

    def _with_notes(self, change: Change, reach: Reach) -> Change:
        if change.key in reach.phase.retiring and change.key not in self.goal.expansion.closed:
            note = "retiring: it is closed now, and goes when nothing needs it any longer"
        else:
            note = self.goal.expansion.layers.notes.get(change.key, "")
        return replace(change, notes=(*change.notes, note)) if note else change

    def _users_to_rename(self) -> Sequence[tuple[str, str]]:
        live = self.as_read.live.objects
        return [(key.name, new) for key, new in self.declared.new_names.items() if key.kind == USER and key in live]

    def _renaming(self) -> Batch:
        commands, expected = [], {}
        for old, new in self._users_to_rename():
            commands.append(rename_command(old, new))
            expected[Key(USER, new)] = self.view.live.objects[Key(USER, new)]
        return Batch(commands, expected)

    def _renames_of_users(self) -> Iterator[Change]:
        for old, new in self._users_to_rename():
            yield Change(Key(USER, new), MODIFY, {NAME: old}, {NAME: new}, ("with their associations and usage",))

    def _has_successor(self, key: Key, aim: Aim) -> bool:
        new = renamed(key, self.declared.new_names)
        return new != key and new in aim.target.objects

    def _carried(self, plan: Plan) -> Iterator[tuple[Key, Key]]:
        names, accounts = self.declared.new_names, self.goal.renames.with_usage
        if accounts and self.view.facts.counts_usage:
            users = of_users(names)
            for key in self.as_read.live.ids:
                if Key(ACCOUNT, key.name) in accounts and renamed(key, users) in plan.target.removed:
                    yield key, renamed(key, names)
