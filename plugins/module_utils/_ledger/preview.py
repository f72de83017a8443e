"""The ledger's part of a plan, in two steps.

`open_ledger` comes before the policy is planned, since entries with method limit change what is declared.
`preview_ledger` comes after that, and says what applying the ledger would do.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._model.declared import Declared
from .._model.errors import Problem, suggestion
from .._model.findings import Refusal
from .._model.notices import Notice
from .._model.objects import QOS, Key, State
from .._model.renaming import renamed
from .._model.settings import Settings
from .._model.view import SHARES, View
from .._plan.guards import RESTART
from .._plan.restarts import restart_warnings
from .audit import renamed_accounts, with_losses_marked, with_renames_followed
from .carries import open_carries, with_carries, with_carries_followed, with_gone_successors_replaced
from .entries import LIMIT, USAGE, Entry, Ledger, parse_ledger
from .estimate import Estimate, estimate_usage
from .journal import Journal, Posting
from .known import what_is_unknown
from .limits import with_limits
from .plan import Item, LedgerPlan, needs_price, plan_ledger
from .pricing import Pricer
from .questions import JOB_RUNS, JOURNAL
from .report import LedgerReport
from .rules import usage_rules
from .statuses import LOST, PENDING, REVERSING

_UNKNOWN_SLURM = "unknown_slurm"  # a guard


@dataclass(frozen=True)
class OpenLedger:
    """A ledger whose entries are priced, and compared with the journal."""

    declared: Declared  # with the limits of method limit, and with the ledger's problems
    parsed: Ledger
    stored: Journal  # as it was read. The plan has it as it is after the audit.
    plan: LedgerPlan

    def missing_targets(self, objects: State) -> Iterator[Problem]:
        """The entries that are for an association or an account which is not among these objects."""
        for item in self.plan.open(USAGE):
            if item.status != PENDING:
                continue
            for key in item.posting.price.lines:
                if key.kind != QOS and key not in objects and not self._follows(item, key, objects):
                    names = [str(other) for other in objects if other.kind == key.kind]
                    hint = suggestion(str(key), names) or " Declare it, or remove the entry."
                    yield Problem(item.path, f"{item.id}: there is no {key} to hold this usage.{hint}")

    def _follows(self, item: Item, key: Key, objects: State) -> bool:
        """A job's entry is priced again once its association has the new name."""
        return bool(item.posting.run) and renamed(key, self.declared.new_names) in objects

    def with_carries(self, leaving: Mapping[Key, Key], objects: State, view: View, is_planned: bool) -> OpenLedger:
        """With the usage that renames carry. It is journalled even where it `is_planned` by another task."""
        plan = self.plan
        journal = plan.journal
        if leaving:
            rules = usage_rules(view, self.parsed.resets)
            journal = with_carries(journal, plan.owner, leaving, rules, view.ask(SHARES))
        journal = with_gone_successors_replaced(journal, plan.owner, objects, self.declared.new_names)
        carries = tuple(open_carries(journal, plan.owner)) if is_planned else ()
        return replace(self, plan=replace(plan, journal=journal, items=(*carries, *plan.items)))


@dataclass(frozen=True)
class LedgerPreview:
    digest: str  # the ledger's part of the plan id
    reversals: list[str]  # they count as removals
    summary: list[str]
    diff: list[dict[str, str]]
    warnings: list[Notice]
    refusals: list[Refusal]
    report: LedgerReport
    # What applying it takes.
    ledger: OpenLedger
    estimate: Estimate | None  # None if no entry with method usage is open, or can be applied
    now: int

    @property
    def restarts(self) -> bool:
        return self.report.restarts


def open_ledger(
    given: Mapping[str, Any], methods: Collection[str], declared: Declared, view: View, settings: Settings
) -> OpenLedger:
    """`given` has the ledger's sections of the inventory. Only the entries with one of the `methods` are planned."""
    stored = view.ask(JOURNAL)
    ledger = replace(parse_ledger(given, view.facts.keep_user_case, view.now), new_names=declared.new_names)

    journal = with_renames_followed(stored, view, declared.present)
    journal = with_carries_followed(journal, settings.owner, view.live)
    is_under_way = any(posting.carry and not posting.is_complete for posting in journal.postings())
    can_be_audited = view.facts.counts_usage and not what_is_unknown(view.facts) and not is_under_way
    if USAGE in methods and journal.moves() and can_be_audited:
        journal = with_losses_marked(journal, view.ask(SHARES), usage_rules(view, ledger.resets))
    journal = journal.closed_before(settings.owner, ledger.closed_before)

    pricer = _pricer(ledger, _unpriced(ledger, methods, journal.postings_of(settings.owner)), declared, view)
    plan = plan_ledger(ledger, journal, settings.owner, pricer, methods)
    declared = with_limits(declared.with_findings(plan.problems), plan.items, view.live.objects)
    return OpenLedger(declared, ledger, stored, plan)


def _unpriced(ledger: Ledger, methods: Collection[str], postings: Mapping[str, Posting]) -> list[Entry]:
    planned = [entry for entry in ledger.entries.values() if entry.method in methods]
    return [entry for entry in planned if needs_price(entry, postings.get(entry.id))]


def _pricer(ledger: Ledger, unpriced: Sequence[Entry], declared: Declared, view: View) -> Pricer | None:
    if not unpriced:
        return None
    jobs = tuple(sorted({entry.job for entry in unpriced if entry.job}))
    runs = view.ask(JOB_RUNS, jobs) if jobs else ()
    return Pricer(usage_rules(view, ledger.resets), runs, declared.budgets, renamed_accounts(view.record))


def preview_ledger(ledger: OpenLedger, view: View, settings: Settings) -> LedgerPreview:
    """For a ledger that has no problems."""
    plan = ledger.plan
    warnings = [*ledger.parsed.warnings, *_limit_warnings(ledger, view), *_loss_warnings(plan, settings.prefix)]
    report = LedgerReport(plan.items)
    estimate = None
    if plan.open(USAGE) and not what_is_unknown(view.facts):
        shares = view.ask(SHARES)
        estimate = estimate_usage(plan.open(USAGE), usage_rules(view, ledger.parsed.resets), shares)
        report = LedgerReport(plan.items, tuple(estimate.usage_changes()), restarts=estimate.changes_usage)
        warnings += estimate.warnings()
    if report.restarts:
        warnings += restart_warnings(view)
    return LedgerPreview(
        digest=plan.digest,
        reversals=[f"ledger entry {item.id}" for item in plan.with_status(REVERSING)],
        summary=list(_summary(plan)),
        diff=list(_diff(plan, report)),
        warnings=warnings,
        refusals=list(_refusals(plan, report, view, settings)),
        report=report,
        ledger=ledger,
        estimate=estimate,
        now=view.now,
    )


def _limit_warnings(ledger: OpenLedger, view: View) -> list[Notice]:
    """One warning stands for all the open entries with method limit."""
    items = ledger.plan.open(LIMIT)
    if not items:
        return []
    message = "method limit changes GrpTRESMins, and does not move fairshare."
    if usage_rules(view, ledger.parsed.resets).clock.half_life:
        message += " The limit stays as usage decays."
    return [Notice("ledger_method_limit", items[0].path, message)]


def _loss_warnings(plan: LedgerPlan, prefix: str) -> Iterator[Notice]:
    for item in plan.with_status(LOST):
        yield Notice(
            "ledger_entry_lost",
            item.path,
            f"Ledger entry {item.id} is lost: it was applied, but {item.posting.whose} no longer holds it, as after a "
            "restore of the database or a reset by hand. To apply it again, give it a new id. To let it go, remove "
            f"it, or declare the reset in {prefix}ledger_resets.",
            (item.id,),
        )


def _summary(plan: LedgerPlan) -> Iterator[str]:
    for status, verb in ((PENDING, "apply"), (REVERSING, "reverse")):
        count = len(plan.with_status(status))
        if count:
            yield f"{count} ledger {'entry' if count == 1 else 'entries'} to {verb}"


def _diff(plan: LedgerPlan, report: LedgerReport) -> Iterator[dict[str, str]]:
    for item in plan.open(USAGE):
        name = f"ledger entry {item.id}"
        text = "\n".join([f"reason: {item.posting.entry.reason}", *item.posting.arithmetic]) + "\n"
        yield {
            "before_header": name,
            "after_header": f"{name} ({item.status})",
            "before": text if item.status == REVERSING else "",
            "after": text if item.status == PENDING else "",
        }
    for change in report.usage:
        yield {
            "before_header": str(change.key),
            "after_header": str(change.key),
            "before": f"raw usage: {change.before}\n",
            "after": f"raw usage: {change.after}\n",
        }


def _refusals(plan: LedgerPlan, report: LedgerReport, view: View, settings: Settings) -> Iterator[Refusal]:
    unknown = what_is_unknown(view.facts)
    if unknown and plan.open(USAGE):
        yield Refusal(
            _UNKNOWN_SLURM,
            f"The ledger would edit slurmctld's usage files, but {unknown}. Upgrade the collection, or use "
            "method limit. `--tags policy` applies the policy alone.",
        )
    if report.restarts and not settings.allow_restart:
        is_for_rename = any(item.posting.carry for item in plan.open(USAGE))
        instead = "leave it to a later run with `--tags policy`" if is_for_rename else "use method limit"
        yield Refusal(
            RESTART,
            "The ledger changes usage, for which slurmctld must be stopped and started. "
            f"Set {settings.prefix}allow_restart to true, or {instead}.",
        )
