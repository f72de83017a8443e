"""What a plan tells people about dated entries, allocations, retiring and renames."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .._limits.effective import Effective
from .._limits.usage import Usage, with_associations
from .._model.findings import Impact, Refusal
from .._model.notices import Acknowledged, Notice
from .._model.objects import USER
from .._model.view import QOS_SPENT, View
from .._plan.guards import RESTART
from .._plan.plan import Aim
from .._time import consequences
from .._time.budgets import balances, settings_warnings, ways_around
from .._time.listing import over, upcoming
from .._time.rosters import shrunk
from .goal import Goal, Reach
from .jobs import jobs_as_submitted
from .last_applied import applied_by
from .request import Request
from .timing import Findings


@dataclass(frozen=True)
class TimeFindings:
    request: Request
    goal: Goal
    reach: Reach
    aim: Aim  # as if the queue were empty
    as_read: View

    def of(self, policy: Effective) -> Findings:
        """`policy` is the one that the plan leads to."""
        expansion, view = self.goal.expansion, self.goal.view
        base, time = expansion.base, expansion.time
        allocations = balances(base.allocations, policy.state, view, time)
        current = [one for one in base.allocations if one.period.end > time]
        entries = [one for one in expansion.timeline.entries if one.period.end > time]
        return Findings(
            warnings=[
                *(warning for balance in allocations for warning in balance.warnings()),
                *settings_warnings(current, policy, time, Acknowledged(self.request.settings.acknowledge)),
                *ways_around(entries, current, policy),
                *over(base, time),
                *self._renamed_for_others(),
            ],
            refusals=list(self._refusals()),
            impact=list(self._impact(policy)),
            upcoming=upcoming(base, time),
            allocations=[balance.to_json() for balance in allocations],
        )

    def _renamed_for_others(self) -> Iterator[Notice]:
        for one in self.goal.renames.moving:
            for owner, entries in self.aim.ownership.others.items():
                if one.kind == USER and any(key.user == one.new or key == one.new_key for key in entries):
                    message = f"Owner {owner} has user {one.old} too. Write {one.new} there before its next run."
                    yield Notice("renamed_for_others", (), message, (one.old, one.new))

    def _refusals(self) -> Iterator[Refusal]:
        settings, base = self.request.settings, self.goal.expansion.base
        yield from shrunk(base.rosters, applied_by(self.request, self.goal.view).rosters, settings)
        waiting = sorted(self.goal.renames.with_usage & self.reach.phase.retiring)
        if waiting and not settings.allow_restart and not settings.due_only:
            yield Refusal(
                RESTART,
                f"The usage of {waiting[0]} moves when its jobs have ended, for which slurmctld must be stopped and "
                f"started. Set {settings.prefix}allow_restart to true, for the scheduled runs too.",
            )

    def _impact(self, policy: Effective) -> Iterator[Impact]:
        view, reach = self.goal.view, self.reach
        kept = reach.phase.retiring
        users = {
            key: new for key, new in self.goal.expansion.base.new_names.items() if key in self.as_read.live.objects
        }
        if not (kept or reach.moves or users):
            return
        jobs = jobs_as_submitted(view)
        queue = with_associations(jobs, view.live)
        leavers = [key for key in self.aim.target.removed if key.kind == USER and key in policy.state]
        yield from consequences.of_retiring(
            reach.reasons, queue, policy, Usage(policy, spent=lambda: view.ask(QOS_SPENT))
        )
        yield from consequences.of_what_stays_open(kept, leavers, policy)
        yield from consequences.of_moves(reach.moves, queue, policy)
        yield from consequences.of_renamed_users(users, jobs)
