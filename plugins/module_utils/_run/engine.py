"""The run: read, plan, guard, apply, read back. Check mode is the same run without the last two."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._ledger.entries import METHODS
from .._model.declared import Declared
from .._model.errors import InvalidPolicy, PolicyError, Problem, SlurmError, counted, listed
from .._model.export import as_variables
from .._model.objects import ASSOCIATION, PARTITION, USER, Key, State
from .._model.record import Record
from .._model.settings import Settings
from .._plan.admission import Admission
from .._plan.changes import CREATE, MODIFY, RELEASE, REMOVE, Change, digest
from .._plan.guards import PlanId, Refusal, inventory_refusals, job_refusals, review_refusals
from .._plan.impact import impact_of
from .._plan.lint import lint
from .._plan.plan import Plan, make_plan
from .._slurm.commands import Commands
from .._slurm.conf_edit import ConfEdit, controller_edit
from .._slurm.controller import RECONFIGURE, live_updates
from .._slurm.history import restart_warnings
from .._slurm.queue import read_jobs, read_usage
from .._slurm.reconfigure import fatal_references, side_effects
from . import probing, unix
from .apply import Applier, Batch, Remainder
from .cluster import Cluster, Reading
from .ledger import LedgerRun


@dataclass(frozen=True)
class Request:
    settings: Settings
    declare: Callable[[bool], Declared]  # given whether Slurm keeps the case of user names
    check_mode: bool
    keeps_record: bool = True
    prefix: str = ""  # of the settings' names, in messages
    unparsed: Sequence[str] = ()  # inventory sources that failed to load
    pause: bool = False  # stop after the edit of slurm.conf, so that other hosts can follow
    resume: str = ""  # the token of the paused run
    ledger: Mapping[str, Any] | None = None  # None leaves the ledger out; an empty one reverses every entry
    methods: Sequence[str] = METHODS  # the ledger's entries that are planned
    usage_only: bool = False  # apply the ledger's changes to usage, and not the policy. Otherwise, the reverse.


def converge(request: Request) -> dict[str, Any]:
    """The module's result. The control node adds files and lines to its `notices` and `problems`."""
    run = _Run(request)
    try:
        run.go()
    except PolicyError as error:
        run.result.update(failed=True, msg=str(error))
        run.result.pop("conf", None)  # no other host may follow a run that failed
        if isinstance(error, InvalidPolicy):
            run.result["problems"] = [vars(problem) for problem in error.problems]
    return {"failed": False, **run.result, "notices": [vars(problem) for problem in run.warnings]}


class _Run:
    """`result` and `warnings` fill as the run goes, so that they are true when it raises a PolicyError, too."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.settings = request.settings
        self.result: dict[str, Any] = {"changed": False}
        self.warnings: list[Problem] = []

    def go(self) -> None:
        request = self.request
        self.cluster = Cluster(self.settings, write=not request.check_mode)
        self.applier = Applier(self.cluster, request.prefix)
        declared = request.declare(self.cluster.facts.keep_user_case)
        if request.usage_only:
            with self.cluster.locked(write=not request.check_mode):
                self._move_usage(declared)
            return
        self.result["probes"] = probing.not_run(declared.probes)
        with self.cluster.locked(write=not request.check_mode, token=request.resume):
            try:
                state = self._resume() if request.resume else self._converge(declared)
            finally:
                if self.applier.sent:
                    self.result["commands"] = [str(command) for command in self.applier.sent]
            if declared.probes and not request.check_mode and "paused" not in self.result:
                self._probe(declared, state or self.cluster.read().live.objects)

    def _resume(self) -> State:
        self.result["changed"] = True
        self.applier.finish(Remainder.from_json(self.cluster.store.resume(self.request.resume)))
        return {}

    def _expand(self, declared: Declared, reading: Reading) -> LedgerRun | None:
        """Add what groups and the ledger declare."""
        request = self.request
        known = [key.name for key in reading.live.objects if key.kind == USER]
        unix.add_group_members(declared, known, self.cluster.facts.keep_user_case)
        if request.ledger is None:
            return None
        return LedgerRun(self.cluster, reading, declared, request.ledger, request.methods, not request.check_mode)

    def _preview_ledger(self, ledger: LedgerRun | None, declared: Declared, objects: State) -> None:
        problems = [*declared.problems, *(ledger.missing_targets(objects) if ledger else ())]
        if problems:
            raise InvalidPolicy(problems)
        if ledger:
            self.result["ledger"] = ledger.report
            ledger.preview()
            self.warnings += ledger.warnings

    def _move_usage(self, declared: Declared) -> None:
        reading, check_mode = self.cluster.read(), self.request.check_mode
        ledger = self._expand(declared, reading)
        assert ledger is not None
        # In a preview, the policy's own changes have not been made yet.
        self._preview_ledger(ledger, declared, {**(declared.present if check_mode else {}), **reading.live.objects})
        plan_id = PlanId("", ledger.plan.digest)
        self._describe(plan_id, [], ledger, list(ledger.diff()))
        self._refuse(plan_id, [], ledger, [])
        self.result["changed"] = bool(plan_id.ledger)
        if not check_mode:
            ledger.apply()

    def _converge(self, declared: Declared) -> State:
        facts, settings = self.cluster.facts, self.settings
        record, reading = self.cluster.store.load(), self.cluster.read()
        ledger = self._expand(declared, reading)
        unix.check_probe_users(declared)
        owner = settings.owner if self.request.keeps_record else None
        plan = make_plan(declared, reading.live, record, facts, settings, owner)
        self._preview_ledger(ledger, declared, plan.target.objects)
        users = {key.user for key in declared.present if key.kind == ASSOCIATION}
        without_login = {user for user in users if unix.login(user) is None}
        self.warnings += [*plan.warnings, *lint(declared, plan.target.objects, facts, without_login)]

        edit, originals, partitions = self._partitions(plan, reading, record)
        commands = Commands(facts.cluster, reading.live.objects)
        additions, removals, qos_removals = (
            Batch(commands.of(part.steps), part.expected) for part in plan.order.stages
        )
        remainder = Remainder(partitions, removals, qos_removals, replace(plan.record_after, lines=originals))
        plan_id = PlanId(digest(facts.cluster, plan.changes), ledger.plan.digest if ledger else "")
        self._describe(plan_id, plan.changes, ledger, list(edit.diff()))
        listed_commands = [str(command) for batch in (additions, *remainder.batches) for command in batch.commands]
        self.result.update(commands=listed_commands, files=list(edit.changed))
        if settings.edit_conf and (originals or any(key.kind == PARTITION for key in declared.present)):
            names = {*originals, *(key.name for key in declared.present if key.kind == PARTITION)}
            self.result["conf"] = edit.for_copies(facts.cluster, sorted(names))
        self._guard(plan_id, plan, reading, ledger)

        if self.request.check_mode:
            self.result["changed"] = plan.writes
            return plan.target.objects
        if ledger:
            ledger.before_policy()
        if plan.writes:
            self._apply(plan, reading, additions, edit, remainder)
        elif remainder.record != record:
            self.cluster.store.save(remainder.record)
        return plan.target.objects

    def _partitions(self, plan: Plan, reading: Reading, record: Record) -> tuple[ConfEdit, dict[str, str], Batch]:
        planned = {
            change.key: change.after for change in plan.changes if change.key.kind == PARTITION and change.writes
        }
        wanted = {key: plan.target.objects[key] for key in planned}
        if not wanted or not self.settings.edit_conf:
            if wanted:
                self.warnings.append(Problem((), self._not_templated(wanted)))
            return ConfEdit(reading.conf, {}), dict(record.lines), Batch([], wanted)
        facts = self.cluster.facts
        fatal = [Problem((), message) for message in fatal_references(plan.target.objects, facts)]
        if fatal:
            raise InvalidPolicy(fatal)
        edit, originals = controller_edit(reading.conf, wanted, record.lines)
        edit.check(self.cluster.runner)
        self.warnings += [Problem((), text) for text in side_effects(reading.conf, reading.partitions, planned, facts)]
        self.warnings += [Problem((), text) for text in restart_warnings(self.cluster.runner, facts)]
        commands = [RECONFIGURE]
        if "keeppartinfo" in facts.words("ReconfigFlags"):
            commands += [live_update for key in wanted for live_update in live_updates(key.name, wanted[key])]
        return edit, originals, Batch(commands, wanted)

    def _not_templated(self, partitions: Iterable[Key]) -> str:
        return (
            f"{self.request.prefix}edit_conf is false, and slurm.conf or slurmctld lacks what the plan needs for "
            f"{listed(partitions)}. A run stops before its removals until your template and a reconfigure set that."
        )

    def _describe(
        self, plan_id: PlanId, changes: Sequence[Change], ledger: LedgerRun | None, more_diff: list[Any]
    ) -> None:
        counts = Counter(change.action for change in changes)
        parts = [f"{counts[action]} to {action}" for action in (CREATE, MODIFY, REMOVE, RELEASE) if counts[action]]
        self.result.update(
            cluster=self.cluster.facts.cluster,
            plan_id=str(plan_id),
            summary=", ".join([*parts, *(ledger.summary() if ledger else ())]) or "no changes",
            changes=[change.to_json() for change in changes],
            diff=[*(change.to_diff() for change in changes), *more_diff],
            impact=[],
            refusals=[],
        )

    def _guard(self, plan_id: PlanId, plan: Plan, reading: Reading, ledger: LedgerRun | None) -> None:
        runner, removed, refusals = self.cluster.runner, plan.target.removed, []
        if plan.changes:
            jobs = read_jobs(runner)
            usage = read_usage(runner, removed) if self.cluster.facts.counts_usage else {}
            impact = impact_of(reading.live, plan.target, self.cluster.facts, jobs, usage)
            self.result["impact"] = [item.to_json() for item in impact]
            refusals = list(job_refusals(removed, reading.live, jobs, self.settings, self.request.prefix))
        self._refuse(plan_id, [change.key for change in plan.changes if change.is_removal], ledger, refusals)

    def _refuse(self, plan_id: PlanId, removals: list[Key], ledger: LedgerRun | None, more: list[Refusal]) -> None:
        prefix = self.request.prefix
        refusals = [
            *(inventory_refusals(self.request.unparsed) if any(plan_id) else ()),
            *review_refusals(plan_id, [*removals, *(ledger.reversals if ledger else ())], self.settings, prefix),
            *more,
            *(ledger.refusals(prefix) if ledger else ()),
        ]
        self.result["refusals"] = [item._asdict() for item in refusals]
        if refusals:
            messages = (item.message for item in refusals)
            raise PolicyError("\n".join(["The plan is refused. Nothing was changed.", *messages]))

    def _apply(self, plan: Plan, reading: Reading, additions: Batch, edit: ConfEdit, remainder: Remainder) -> None:
        store = self.cluster.store
        store.save(replace(plan.record_during, lines=remainder.record.lines))
        variables = as_variables(self.cluster.facts.cluster, reading.live.objects)
        self.result["snapshot"] = store.snapshot(variables, self.settings.keep_snapshots)
        self.result.update(changed=True, commands=[])
        self.applier.accounting(additions)
        if remainder.partitions.expected and not self.settings.edit_conf:
            raise SlurmError(self._not_templated(remainder.partitions.expected))
        edit.install()
        if self.request.pause and remainder.partitions.commands:
            self.result["paused"] = store.pause(remainder.to_json())
        else:
            self.applier.finish(remainder)

    def _probe(self, declared: Declared, state: State) -> None:
        admission = Admission(state, self.cluster.facts)
        self.result["probes"] = probing.run_probes(self.cluster, declared.probes, admission, self.result["changed"])
        wrong = [
            f"{probe['probe']}: expected {probe['expect']}; it was {probe['outcome']}. Slurm said: {probe['answer']}"
            for probe in self.result["probes"]
            if not probe["passed"]
        ]
        if wrong:
            heading = (
                f"The policy is applied, but {counted(len(wrong), 'probe')} failed. To undo it, revert the inventory."
            )
            raise PolicyError("\n".join([heading, *wrong]))
