"""The run: view, plan, guard, apply, read back. Check mode is the same run without the last two."""

from __future__ import annotations

import contextlib
import math
import os
import secrets
import time
from dataclasses import dataclass
from typing import Any

from .._features.registry import load_planners
from .._host.cluster import Cluster
from .._host.plan.controller import COMMANDS, UNITS
from .._inventory.export import as_variables
from .._ledger.apply.run import LedgerRun
from .._ledger.entries import LIMIT, USAGE
from .._limits.effective import Effective
from .._model import serial
from .._model.cluster import Live
from .._model.declared import Declared
from .._model.errors import InvalidPolicy, PolicyError, Problem, StoreError
from .._model.host_paths import LIBRARY, SETTINGS
from .._model.objects import State
from .._model.packing import unpacked
from .._model.probes import not_run
from .._model.view import CONF_FILES, Survey, View
from .._plan.on_demand import view_for
from .._preview.features import questions_for_hosts
from .._preview.policy import PolicyPlan, plan_policy
from .._preview.preview import Preview, preview_usage
from .._preview.request import Request
from .._preview.result import Pause, Result
from .._preview.work import Work
from .._slurm import files
from .._slurm.conf.parsed import Conf
from .._slurm.conf_files import try_edit
from . import probing
from .applier import Applier
from .reading import connect, live_view
from .recorder import Recorder
from .visits import Visits

_LARGE_EFFORT = 100  # a plan that takes more is announced before its first command


def converge(request: Request) -> dict[str, Any]:
    """The module's result."""
    result = Result()
    try:
        if request.settings.as_of and not request.check_mode:
            message = "this is for previews only, since no run can apply another day. Add --check, or take it out."
            raise InvalidPolicy([Problem(("as_of",), message)])
        cluster = connect(request.settings, write=not request.check_mode)
        cluster.store.require_writable()
        result.cluster, token = cluster.facts.cluster, request.resume or secrets.token_hex(8)
        _Run(request, cluster, LedgerRun(cluster), Recorder(cluster), result, token).go()
    except PolicyError as error:
        result.error = error
        result.not_resumed = bool(request.resume) and not result.changed
    return result.to_json()


@dataclass(frozen=True)
class _Run:
    request: Request
    cluster: Cluster
    ledger: LedgerRun
    recorder: Recorder
    result: Result
    token: str  # of the lease

    def go(self) -> None:
        request = self.request
        declared = Declared() if request.settings.due_only else request.declared(self.cluster.facts)
        with self.cluster.locked(write=not request.check_mode, token=request.resume):
            remainder = self.cluster.store.resume(request.resume) if request.resume else ""
            try:
                if request.usage_only:
                    self._move_usage(declared)
                elif remainder:
                    self._resume(declared, remainder)
                else:
                    self._converge(declared)
            except PolicyError:
                if request.keeps_lease:
                    with contextlib.suppress(StoreError):  # the first error says more
                        self.cluster.store.pause("", self.token)
                raise
            finally:
                self.result.ledger = self.ledger.report
            visit = self.result.visit
            if not self.result.pause and (request.keeps_lease or (visit and visit.lease)):
                self.cluster.store.pause("", self.token)

    def _converge(self, declared: Declared) -> None:
        request, result = self.request, self.result
        view = view_for(live_view(self.cluster, self._survey(), self.ledger), declared, request.settings)
        visits = Visits(request, self.cluster, self.token)
        if view.survey is None and not request.settings.due_only:
            result.questions = questions_for_hosts(request, declared, view, Conf.of(view.ask(CONF_FILES)))
            if result.questions:
                result.visit = visits.for_survey(result.questions)
                return
        result.probes = not_run(declared.probes)
        self._recover(view)
        plan = plan_policy(request, declared, view)
        self._check(plan.preview)
        if plan.work.reconfigures:
            try_edit(plan.edit, self.cluster.runner)
        result.commands, result.files = plan.work.commands(), list(plan.edit.changed)
        result.visit = visits.for_plan(plan.other_hosts, plan.work.waits_for_hosts)
        self._review(plan.preview)
        if request.check_mode:
            result.changed = plan.writes
            return
        self._apply(plan, view)
        if not result.pause:
            self._probe(declared, plan.objects)

    def _resume(self, declared: Declared, remainder: str) -> None:
        self.result.changed = True
        self.result.probes = not_run(declared.probes)
        load_planners()
        just_read = self._carry_out(serial.loads(remainder, Work))
        if declared.probes and not self.result.pause:
            self._probe(declared, live_view(self.cluster, accounting=just_read).live.objects)

    def _move_usage(self, declared: Declared) -> None:
        if self.request.ledger_entries is None:
            return
        view = live_view(self.cluster, ledger=self.ledger)
        self._recover(view)
        preview = preview_usage(self.request, declared, view)
        self._check(preview)
        self._review(preview)
        self.result.changed = preview.moves_usage
        if preview.ledger and not self.request.check_mode:
            if self.result.changed:
                self.recorder.begin(self.request, preview, USAGE)
            try:
                self.ledger.apply(preview.ledger)
            except PolicyError:
                self.recorder.fail()
                raise
            self.recorder.end()

    def _survey(self) -> Survey | None:
        given = self.request.survey
        if given is None:
            return None
        load_planners()
        return {host: unpacked(answers, dict) for host, answers in given.items()}

    def _recover(self, view: View) -> None:
        """Finish what an interrupted run has left."""
        if self.request.check_mode:
            return
        if self.request.ledger_entries is not None:
            self.ledger.recover()
        self.recorder.settle(view)

    def _check(self, preview: Preview) -> None:
        """Raises SlurmError if a restart that the ledger needs is known to fail."""
        self.result.warnings += preview.warnings
        if preview.ledger:
            self.ledger.check(preview.ledger)

    def _review(self, preview: Preview) -> None:
        """Raises PolicyError unless the guards let the plan pass."""
        self.result.preview = preview
        preview.require_allowed()

    def _apply(self, plan: PolicyPlan, view: View) -> None:
        store, conf = self.cluster.store, plan.edit.conf
        files.sweep({store.folder, SETTINGS, LIBRARY, COMMANDS, UNITS, *map(os.path.dirname, (conf.path, *conf.files))})
        if plan.preview.ledger:
            self.ledger.before_policy(plan.preview.ledger)
        if not plan.writes:
            if plan.work.record != view.record:
                store.save(plan.work.record)
            return
        store.save(plan.record_during)
        variables = as_variables(view.facts.cluster, view.live.objects)
        self.result.snapshot = store.snapshot(variables, self.request.settings.keep_snapshots)
        self.recorder.begin(self.request, plan.preview, LIMIT)
        self.result.changed, self.result.commands = True, []
        if self.request.slice_seconds and plan.work.effort > _LARGE_EFFORT:
            self._pause(plan.work, plan.work, for_hosts=False)
        else:
            self._carry_out(plan.work)

    def _carry_out(self, work: Work) -> Live | None:
        """Gives what the last read-back found, unless the run has done something since."""
        deadline = time.monotonic() + (self.request.slice_seconds or math.inf)
        applier = Applier(self.cluster, work, self.result)
        try:
            if stop := applier.carry_out(deadline):
                self._pause(work, stop.left, stop.for_hosts)
            else:
                self.recorder.end()
        except PolicyError:
            self.result.state_of_things = applier.state_of_things
            self.recorder.fail()
            raise
        return applier.just_read

    def _pause(self, work: Work, left: Work, for_hosts: bool) -> None:
        self.cluster.store.pause(serial.dumps(left), self.token)
        self.result.pause = Pause(self.token, work.effort, left.effort, for_hosts)

    def _probe(self, declared: Declared, objects: State) -> None:
        if declared.probes:
            policy = Effective(objects, self.cluster.facts)
            self.result.probes = probing.run_probes(self.cluster, declared.probes, policy, self.result.changed)
            probing.require_passed(self.result.probes)
