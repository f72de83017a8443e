"""The run: read, plan, guard, apply, read back. Check mode is the same run without the last two."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._features.node_limits.install.old_script import OldScript
from .._inventory.export import as_variables
from .._ledger.entries import METHODS
from .._ledger.preview import LedgerPreview, OpenLedger, open_ledger, preview_ledger
from .._limits.admission import Admission
from .._limits.impact import impact_of
from .._limits.lint import lint
from .._model.declared import Declared
from .._model.errors import InvalidPolicy, PolicyError, Problem, counted
from .._model.features import POLICY, PROTECTED, SCRATCH
from .._model.generated import is_generated_qos, shared_name
from .._model.objects import ASSOCIATION, CLONE, CONF_LINE, USER, Key, State
from .._model.record import Record
from .._model.settings import Settings
from .._plan.changes import CREATE, MODIFY, RELEASE, REMOVE, Change, digest
from .._plan.commands import Commands
from .._plan.guards import PlanId, Refusal, inventory_refusals, job_refusals, review_refusals
from .._plan.plan import Plan, make_plan
from .._plan.remit import Remit
from .._preview.conf_change import ConfStep
from .._preview.conf_checks import load_faults, refuse
from .._slurm.conf.edit import ConfEdit
from .._slurm.queue import read_jobs, read_usage
from . import probing, unix
from .apply import STAGES, Applier, Batch, Remainder
from .cluster import Cluster, Reading
from .conf_load import OldFiles
from .features.plan import FeaturePlan
from .features.setup import Setup
from .features.work import preview
from .packing import packed

_LARGE_EFFORT = 100


@dataclass(frozen=True)
class Request:
    settings: Settings
    declare: Callable[[bool], Declared]  # given whether Slurm keeps the case of user names
    check_mode: bool
    keeps_record: bool = True
    prefix: str = ""  # of the settings' names, in messages
    unparsed: Sequence[str] = ()  # inventory sources that failed to load
    pause: bool = False  # stop before the edit of slurm.conf, so that other hosts can follow
    slice_seconds: float | None = None  # pause after this long, and at once for a large plan, to report progress
    resume: str = ""  # the token of the paused run
    ledger: Mapping[str, Any] | None = None  # None leaves the ledger out; an empty one reverses every entry
    methods: Sequence[str] = METHODS  # the ledger's entries that are planned
    parts: Sequence[str] = (POLICY, PROTECTED)  # the others stay as they are
    survey: Mapping[str, Any] | None = None  # by host. A run that needs it and lacks it asks for it, and ends.
    usage_only: bool = False  # apply the ledger's changes to usage, and not the policy. Otherwise, the reverse.


def converge(request: Request) -> dict[str, Any]:
    """The module's result. The control node adds files and lines to its `notices` and `problems`."""
    run = _Run(request)
    try:
        run.go()
    except PolicyError as error:
        run.result.update(failed=True, msg="\n".join(filter(None, (str(error), run.state_of_things))))
        run.result.pop("hosts", None)  # no other host may follow a run that failed
        if isinstance(error, InvalidPolicy):
            run.result["problems"] = [vars(problem) for problem in error.problems]
    if hasattr(run, "cluster") and run.cluster.ledger.report:
        run.result["ledger"] = run.cluster.ledger.report.to_json()
    return {"failed": False, **run.result, "notices": [vars(problem) for problem in run.warnings]}


class _Run:
    """`result` and `warnings` fill as the run goes, so that they are true when it raises a PolicyError, too."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.settings = request.settings
        self.result: dict[str, Any] = {"changed": False}
        self.warnings: list[Problem] = []

    @property
    def state_of_things(self) -> str:
        return self.applier.state_of_things if hasattr(self, "applier") else ""

    def go(self) -> None:
        request = self.request
        self.cluster = Cluster(self.settings, write=not request.check_mode)
        self.cluster.store.require_writable()
        self.applier = Applier(self.cluster, request.prefix, self.warnings)
        declared = request.declare(self.cluster.facts.keep_user_case)
        if request.usage_only:
            with self.cluster.locked(write=not request.check_mode):
                self._move_usage(declared)
            return
        if POLICY not in request.parts:
            declared.probes, declared.groups = [], {}
        if SCRATCH in request.parts and declared.features.scratch and request.survey is None and not request.resume:
            self._ask_for_survey(declared)
            return
        self.result["probes"] = probing.not_run(declared.probes)
        with self.cluster.locked(write=not request.check_mode, token=request.resume):
            try:
                state = self._resume() if request.resume else self._converge(declared)
            finally:
                if self.applier.sent:
                    self.result["commands"] = [str(command) for command in self.applier.sent]
                if self.applier.has_old_conf:
                    self.result["restored"] = {"conf": True, "script": self.applier.has_old_script}
            if declared.probes and not request.check_mode and self.result.keys().isdisjoint(("paused", "survey")):
                self._probe(declared, state or self.cluster.read().live.objects)

    def _ask_for_survey(self, declared: Declared) -> None:
        self.result["survey"] = packed({"groups": declared.features.scratch})

    def _resume(self) -> State:
        self.result["changed"] = True
        self._carry_out(Remainder.from_json(self.cluster.store.resume(self.request.resume)))
        return {}

    def _carry_out(self, remainder: Remainder, announce: bool = False) -> None:
        deadline = time.monotonic() + (self.request.slice_seconds or math.inf)
        paused = (remainder, False) if announce else self.applier.carry_out(remainder, deadline)
        if paused:
            self.result["paused"] = self.cluster.store.pause(paused[0].to_json())
            self.result["progress"] = {"effort": remainder.effort, "left": paused[0].effort, "for_hosts": paused[1]}

    def _expand(self, declared: Declared, reading: Reading) -> OpenLedger | None:
        """Add what groups and the ledger declare."""
        request = self.request
        known = [key.name for key in reading.live.objects if key.kind == USER]
        unix.add_group_members(declared, known, self.cluster.facts.keep_user_case)
        if request.ledger is None:
            return None
        if not request.check_mode:
            self.cluster.ledger.recover()
        self.view = self.cluster.view(reading)
        ledger = open_ledger(request.ledger, request.methods, declared, self.view, self.settings)
        vars(declared).update(vars(ledger.declared))
        return ledger

    def _preview_ledger(self, ledger: OpenLedger | None, declared: Declared, objects: State) -> LedgerPreview | None:
        problems = [*declared.problems, *(ledger.missing_targets(objects) if ledger else ())]
        if problems:
            raise InvalidPolicy(problems)
        if ledger is None:
            return None
        previewed = preview_ledger(ledger, self.view, self.settings)
        self.cluster.ledger.check(previewed)
        self.warnings += previewed.warnings
        return previewed

    def _check_restart(
        self, ledger: LedgerPreview | None, declared: Declared, reading: Reading, edit: ConfEdit, objects: State
    ) -> None:
        """The ledger must not stop a slurmctld that could not start again."""
        if ledger and ledger.restarts:
            refuse(load_faults(self.cluster, reading, edit, objects, restart=True), declared)

    def _move_usage(self, declared: Declared) -> None:
        reading, check_mode = self.cluster.read(), self.request.check_mode
        opened = self._expand(declared, reading)
        # In a preview, the policy's own changes have not been made yet.
        objects = {**(declared.present if check_mode else {}), **reading.live.objects}
        ledger = self._preview_ledger(opened, declared, objects) if opened else None
        if ledger is None:
            return
        if not check_mode or not declared.present:  # else the policy's own preview has checked it
            self._check_restart(ledger, declared, reading, ConfEdit(reading.conf, {}), reading.live.objects)
        plan_id = PlanId("", ledger.digest)
        self._describe(plan_id, [], ledger, ledger.diff, 0)
        self._refuse(plan_id, [], ledger, [])
        self.result["changed"] = bool(plan_id.ledger)
        if not check_mode:
            self.cluster.ledger.apply(ledger)

    def _converge(self, declared: Declared) -> State:
        request, facts, settings = self.request, self.cluster.facts, self.settings
        record, reading = self.cluster.store.load(), self.cluster.read()
        owner = settings.owner if request.keeps_record else None
        features = FeaturePlan(
            setup := Setup(self.cluster, reading, record, declared, request.prefix), owner, request.parts
        )
        if features.needs_survey and request.survey is None:
            self._ask_for_survey(declared)
            return {}
        opened = self._expand(declared, reading)
        unix.check_probe_users(declared)
        features.declare(request.survey)
        scope = None if POLICY in request.parts else setup.scope
        plan = make_plan(declared, reading.live, record, facts, Remit(settings, owner, setup.late, scope))
        ledger = self._preview_ledger(opened, declared, plan.target.objects)
        features.judge(plan.target.objects, bool(plan.changes))
        self.warnings += [*plan.warnings, *setup.warnings, *(self._lint(declared, plan) if scope is None else ())]

        step = ConfStep(plan, features, self.warnings)
        self._check_restart(ledger, declared, reading, step.edit, plan.target.objects)
        changes = [*plan.changes, *step.changes, *features.file_changes()]
        commands = Commands(facts.cluster, reading.live.objects)
        additions, late, removals, qos_removals = (
            Batch(commands.of(part.steps), part.expected) for part in plan.order.stages
        )
        after = replace(plan.record_after, lines=step.originals, features=features.record(unloaded=False))
        batches = dict(zip(STAGES, (additions, step.batch, late, removals, qos_removals)))
        # With a survey, this host may be a node too, and get files as one.
        waits = bool(step.changes or step.batch.expected) and (request.pause or request.survey is not None)
        old = OldFiles(step.edit.reversal, OldScript.beside(reading.conf.path) if features.is_active else None)
        remainder = Remainder(
            batches, after, step.edit.replacements, old, setup.work, step.needed_qos, step.not_templated, waits
        )
        early, middle, last, moved = preview(setup.work, setup.jobs if setup.clones or setup.work.going else ())
        plan_id = PlanId(digest(facts.cluster, changes, features.goal()), ledger.digest if ledger else "")
        self._describe(plan_id, changes, ledger, list(step.edit.diff()), moved)
        in_order = [*additions.commands, *early, *step.batch.commands, *middle]
        in_order += [*late.commands, *removals.commands, *qos_removals.commands, *last]
        self.result.update(commands=list(map(str, in_order)), files=list(step.edit.changed))
        self.result["hosts"] = self._for_hosts(features, step)
        self._guard(plan_id, plan, setup, ledger)

        writes = bool(moved) or any(change.writes for change in changes)
        if request.check_mode:
            self.result["changed"] = writes
            return plan.target.objects
        self.cluster.tidy(reading.conf)
        if ledger:
            self.cluster.ledger.before_policy(ledger)
        if writes:
            unloaded = bool(step.changes) and settings.edit_conf
            during = replace(plan.record_during, lines=step.originals, features=features.record(unloaded))
            self._apply(during, reading, remainder)
        elif after != record:
            self.cluster.store.save(after)
        return plan.target.objects

    def _lint(self, declared: Declared, plan: Plan) -> list[Problem]:
        users = {key.user for key in declared.present if key.kind == ASSOCIATION}
        return lint(
            declared, plan.target.objects, self.cluster.facts, {one for one in users if unix.login(one) is None}
        )

    def _for_hosts(self, features: FeaturePlan, step: ConfStep) -> dict[str, Any]:
        setup, facts = features.setup, self.cluster.facts
        spec: dict[str, Any] = {"conf": setup.reading.conf.path, "cluster": facts.cluster, "version": facts.version}
        spec.update(allow_restart=self.settings.allow_restart, plugin_dir=facts.config.get("plugindir", ""))
        parts = {"hooks": setup.work.hooks, "controller": setup.work.files, "nodes": setup.for_nodes}
        return {
            "conf": step.for_copies(features.is_active),
            "files": packed({**spec, **parts}) if features.is_active else "",
            "to_nodes": setup.for_nodes is not None,
            "needs": setup.needs,
        }

    def _describe(
        self, plan_id: PlanId, changes: Sequence[Change], ledger: LedgerPreview | None, more_diff: list[Any], moved: int
    ) -> None:
        counts = Counter(change.action for change in changes)
        parts = [f"{counts[action]} to {action}" for action in (CREATE, MODIFY, REMOVE, RELEASE) if counts[action]]
        parts += [f"{counted(moved, 'pending job')} to move"] if moved else []
        self.result.update(
            cluster=self.cluster.facts.cluster,
            plan_id=str(plan_id),
            summary=", ".join([*parts, *(ledger.summary if ledger else ())]) or "no changes",
            changes=[change.to_json() for change in changes],
            diff=[*(one.to_diff() for one in changes if one.key.kind not in (CLONE, CONF_LINE)), *more_diff],
            impact=[],
            refusals=[],
        )

    def _guard(self, plan_id: PlanId, plan: Plan, setup: Setup, ledger: LedgerPreview | None) -> None:
        runner, removed, live = self.cluster.runner, plan.target.removed, setup.reading.live
        impact, refusals = list(setup.impact), list(setup.refusals)
        if plan.changes:
            jobs = [replace(job, partitions=_as_asked(job.partitions, setup.reading)) for job in read_jobs(runner)]
            own = {key for key in removed if not is_generated_qos(key.name)}
            usage = read_usage(runner, own) if self.cluster.facts.counts_usage else {}
            impact += impact_of(live, plan.target, self.cluster.facts, jobs, usage)
            refusals += job_refusals(
                removed, live, jobs, self.settings, self.request.prefix, self.cluster.facts.version
            )
        self.result["impact"] = [item.to_json() for item in impact]
        self._refuse(plan_id, [change.key for change in plan.changes if change.is_removal], ledger, refusals)

    def _refuse(self, plan_id: PlanId, removals: list[Key], ledger: LedgerPreview | None, more: list[Refusal]) -> None:
        prefix = self.request.prefix
        refusals = [
            *(inventory_refusals(self.request.unparsed) if any(plan_id) else ()),
            *review_refusals(plan_id, [*removals, *(ledger.reversals if ledger else ())], self.settings, prefix),
            *more,
            *(ledger.refusals if ledger else ()),
        ]
        self.result["refusals"] = [item._asdict() for item in refusals]
        if refusals:
            messages = (item.message for item in refusals)
            raise PolicyError("\n".join(["The plan is refused. Nothing was changed.", *messages]))

    def _apply(self, during: Record, reading: Reading, remainder: Remainder) -> None:
        store = self.cluster.store
        store.save(during)
        variables = as_variables(self.cluster.facts.cluster, reading.live.objects)
        self.result["snapshot"] = store.snapshot(variables, self.settings.keep_snapshots)
        self.result.update(changed=True, commands=[])
        self._carry_out(remainder, announce=bool(self.request.slice_seconds) and remainder.effort > _LARGE_EFFORT)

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


def _as_asked(partitions: Sequence[str], reading: Reading) -> tuple[str, ...]:
    return tuple(dict.fromkeys(shared_name(name) if name in reading.conf.clones else name for name in partitions))
