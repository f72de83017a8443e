"""A preview: all that follows from a request and a view. A real run is the same preview, carried out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._ledger.entries import LIMIT, USAGE
from .._ledger.preview import LedgerPreview, OpenLedger, open_ledger, preview_ledger
from .._model.declared import Declared
from .._model.effect import Effect
from .._model.errors import InvalidPolicy, PolicyError, counted
from .._model.findings import Impact, Refusal
from .._model.notices import Notice
from .._model.objects import CONF_LINE, GENERATED_PARTITION, Key, State
from .._model.view import CONF_FILES, View
from .._plan.change import CREATE, MODIFY, RELEASE, REMOVE, Change
from .._plan.guards import PlanId, inventory_refusals, review_refusals
from .._slurm.conf.edit import ConfEdit
from .._slurm.conf.parsed import Conf
from .conf_checks import load_faults, refuse
from .outlook import packed_forecast
from .request import Request
from .timing import timing_of
from .unix_groups import with_group_members


@dataclass(frozen=True)
class Preview:
    """What people review."""

    plan_id: PlanId
    ledger: LedgerPreview | None
    refusals: Sequence[Refusal]
    warnings: Sequence[Notice]
    changes: Sequence[Change] = ()
    text_diff: Sequence[dict[str, str]] = ()  # of slurm.conf, or of usage
    moved_jobs: int = 0
    impact: Sequence[Impact] = ()
    effects: Sequence[Effect] = ()
    upcoming: Sequence[Mapping[str, Any]] = ()
    allocations: Sequence[Mapping[str, Any]] = ()
    # These are large, and packed, so that Ansible does not walk through them.
    forecast: str = ""
    sides: str = ""  # for a replay

    @property
    def summary(self) -> str:
        counts = Counter(change.action for change in self.changes)
        parts = [f"{counts[action]} to {action}" for action in (CREATE, MODIFY, REMOVE, RELEASE) if counts[action]]
        if self.moved_jobs:
            parts.append(f"{counted(self.moved_jobs, 'pending job')} to move")
        if self.ledger:
            parts += self.ledger.summary
        return ", ".join(parts) or "no changes"

    @property
    def moves_usage(self) -> bool:
        return bool(self.ledger and self.ledger.ledger.plan.open(USAGE))

    @property
    def diff(self) -> list[dict[str, Any]]:
        """The lines of slurm.conf are shown as text, and not once more as objects."""
        objects = [change for change in self.changes if change.key.kind not in (GENERATED_PARTITION, CONF_LINE)]
        return [*(change.to_diff() for change in objects), *self.text_diff]

    def to_json(self) -> dict[str, Any]:
        """Its part of a module's result."""
        return {
            "plan_id": str(self.plan_id),
            "summary": self.summary,
            "changes": [change.to_json() for change in self.changes],
            "diff": self.diff,
            "impact": [item.to_json() for item in self.impact],
            "effects": [effect.to_json() for effect in self.effects],
            "upcoming": self.upcoming,
            "allocations": self.allocations,
            "refusals": [refusal._asdict() for refusal in self.refusals],
            **{name: word for name, word in (("packed_forecast", self.forecast), ("sides", self.sides)) if word},
        }

    def require_allowed(self) -> None:
        """Raises PolicyError unless the guards let the plan pass."""
        if self.refusals:
            messages = [refusal.message for refusal in self.refusals]
            raise PolicyError("\n".join(["The plan is refused. Nothing was changed.", *messages]))


def preview_usage(request: Request, declared: Declared, view: View) -> Preview:
    """Of the ledger's changes to usage alone."""
    # The policy's own run judges the dated entries. The ledger needs only what they add.
    if not request.settings.due_only:
        problems = with_group_members(declared, view).problems
        declared = replace(timing_of(request, declared, view).declared, problems=problems)
    opened = open_ledger(*(request.ledger_entries or ({}, ())), declared, view, request.settings)
    declared, live = opened.declared, view.live.objects
    # In check mode, the policy's own changes have not been made yet.
    ledger = checked_ledger(opened, {**declared.present, **live} if request.check_mode else live, {}, request, view)
    policy_has_checked = request.check_mode and bool(declared.present)
    if ledger.restarts and not policy_has_checked:
        refuse(load_faults(ConfEdit(Conf.of(view.ask(CONF_FILES))), live, view, restart=True), declared)
    plan_id = PlanId("", ledger.digest)
    refusals = refusals_of(plan_id, [], [], ledger, request)
    is_alone = LIMIT in request.methods  # or else the policy's plan has had the forecast
    forecast = packed_forecast((), live, {}, ledger, view) if is_alone else ""
    return Preview(plan_id, ledger, refusals, ledger.warnings, text_diff=ledger.diff, forecast=forecast)


def checked_ledger(
    opened: OpenLedger, objects: State, carried: Mapping[Key, Key], request: Request, view: View
) -> LedgerPreview:
    problems = [*opened.declared.problems, *opened.missing_targets(objects)]
    if problems:
        raise InvalidPolicy(problems)
    opened = opened.with_carries(carried, objects, view, is_planned=USAGE in request.methods)
    return preview_ledger(opened, view, request.settings)


def refusals_of(
    plan_id: PlanId, removals: Sequence[Key], others: Sequence[Refusal], ledger: LedgerPreview | None, request: Request
) -> list[Refusal]:
    """The guards of every plan, around the `others` that the caller has found."""
    refusals = list(inventory_refusals(request.unparsed)) if any(plan_id) else []
    refusals += review_refusals(plan_id, [*removals, *(ledger.reversals if ledger else ())], request.settings)
    return [*refusals, *others, *(ledger.refusals if ledger else ())]
