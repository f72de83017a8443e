"""What an inventory asks for at one time, with its renames and dated entries, and how much of that jobs permit."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from .._features.feature import POLICY
from .._model.applied import Applied, Phase
from .._model.declared import Declared
from .._model.objects import ACCOUNT, QOS, Key
from .._model.renaming import of_users
from .._model.view import JOBS, RUNAWAY_JOBS, View
from .._plan.plan import Aim, aim_of
from .._plan.remit import Remit
from .._time.closing import CLOSED
from .._time.expansion import Expansion, expand
from .._time.moves import moves_of
from .._time.renamed_objects import with_accounts_renamed, with_users_renamed
from .._time.renames import Renames, renames_of
from .._time.retiring import Reasons, kept_with, may_wait, reasons_to_keep, retiring_fields
from .last_applied import applied_by
from .request import Request
from .unix_groups import with_group_members


@dataclass(frozen=True)
class Goal:
    expansion: Expansion
    renames: Renames

    @property
    def view(self) -> View:
        return self.expansion.view

    def aim(self, declared: Declared, remit: Remit) -> Aim:
        """As if the queue were empty."""
        return aim_of(declared, self.view.live, self.view.record, self.view.facts, remit)

    def reach(self, aim: Aim, applied: Applied) -> Reach:
        view, budgets = self.view, aim.ownership.declared.budgets
        candidates = may_wait(aim, self.expansion.closed, applied.retiring | applied.added)
        jobs = view.ask(JOBS) if candidates or any(key.kind == ACCOUNT for key in budgets) else ()
        moves = moves_of(aim, jobs)
        if not candidates:
            return Reach(aim, Phase(self.expansion.since), moves=moves)
        reasons = reasons_to_keep(aim, candidates, [*(job.moved(moves) for job in jobs), *view.ask(RUNAWAY_JOBS)], view)
        return replace(self.keeping(aim, reasons.keys, moves), reasons=reasons)

    def keeping(self, aim: Aim, keys: Collection[Key], moves: Mapping[str, str]) -> Reach:
        view, remit, declared = self.view, aim.ownership.remit, aim.ownership.declared
        kept = frozenset(kept_with(keys, aim))
        if kept:
            jobs = [job.moved(moves) for job in view.ask(JOBS)]
            aim = self.aim(declared.with_borrowed(retiring_fields(kept, aim, jobs, view)), remit)
        return Reach(aim, Phase(self.expansion.since, kept), moves=moves)


@dataclass(frozen=True)
class Reach:
    aim: Aim  # with what has to wait for its jobs
    phase: Phase
    reasons: Reasons = field(default_factory=Reasons)
    moves: Mapping[str, str] = field(default_factory=dict)


def goal_of(request: Request, declared: Declared, view: View, time: int) -> Goal:
    remit = Remit(request.settings, request.owner)
    entries = [replace(one, declared=with_group_members(one.declared, view)) for one in declared.temporary]
    problems = [problem for one in entries if one.period.end > time for problem in one.declared.problems]
    declared = replace(declared, temporary=entries)
    renames = Renames((), (), ())
    if POLICY in request.parts and (applied_by(request, view).inventory or not request.settings.due_only):
        renames = renames_of(declared, view, remit, time)
    names = {one.old_key: one.new for one in renames.moving}
    declared = replace(declared, new_names=names).with_findings([*problems, *renames.problems])
    view = with_users_renamed(view, of_users(names))
    accounts = {key: new for key, new in names.items() if key.kind == ACCOUNT}
    declared, view = with_accounts_renamed(declared, view, accounts, remit)
    return Goal(expand(declared, view, remit, time), renames)


def closing_last(aim: Aim, closed: Collection[Key]) -> Aim:
    """A QOS is closed only once it is nobody's default any longer, so that no submission is refused in between."""
    ownership = aim.ownership
    existing = [key for key in closed if key.kind == QOS and key in ownership.live.objects]
    late = [*ownership.remit.late, *((key, name) for key in existing for name in CLOSED[QOS])]
    return replace(aim, ownership=replace(ownership, remit=replace(ownership.remit, late=late)))
