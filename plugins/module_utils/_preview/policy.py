"""The plan of a run, from what is declared and the view: objects, slurm.conf, features, guards and impact."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._features.feature import POLICY
from .._features.interface import Outcome
from .._host.plan.submit_script import OldScript
from .._kinds.kind import Proposal
from .._kinds.partition import QOS_RULES
from .._ledger.limits import with_applied_limits
from .._ledger.preview import OpenLedger, open_ledger
from .._limits.effective import Effective
from .._limits.lint import accounts_left_in_partitions, lint
from .._model.declared import Declared
from .._model.effect import Effect
from .._model.notices import Acknowledged, Notice
from .._model.objects import DATED_KINDS, PARTITION, State
from .._model.record import Record
from .._model.view import CONF_FILES, View
from .._plan.change import Change
from .._plan.changes import digest
from .._plan.commands import Commands
from .._plan.guards import PlanId
from .._plan.on_demand import view_for
from .._plan.plan import Plan
from .._plan.remit import Remit
from .._slurm.conf.copies import ConfModel
from .._slurm.conf.edit import ConfEdit
from .._slurm.conf.hook_lines import is_hooked, site_values
from .._slurm.conf.hooks import HOOKS, NODE_HOOKS, SUBMIT_PLUGINS, is_loaded
from .._slurm.conf.parsed import Conf
from .conf_change import ConfChange, conf_change
from .conf_checks import load_faults, refuse
from .features import AllConsequences, Contributions, contributions
from .jobs import effects_on_jobs, policies_around
from .other_hosts import HostOrder, OtherHosts
from .outlook import packed_forecast, packed_sides
from .preview import Preview, checked_ledger, refusals_of
from .request import Request
from .review import reviewed
from .timing import Course, Timing, timing_of
from .unix_groups import logins_of, probes_without_login
from .work import ADDITIONS, CONF, LATE, QOS_REMOVALS, REMOVALS, Batch, ConfWork, Work


@dataclass(frozen=True)
class PolicyPlan:
    preview: Preview
    objects: State  # afterwards
    edit: ConfEdit
    work: Work
    record_during: Record  # saved before the first change
    other_hosts: OtherHosts

    @property
    def writes(self) -> bool:
        return bool(self.preview.moved_jobs) or any(change.writes for change in self.preview.changes)


def all_declared(request: Request, view: View) -> Declared:
    """What the inventory declares today, with what its groups, dated entries and features add."""
    declared = timing_of(request, request.declared(view.facts), view).declared
    return contributions(request, declared, view, Conf.of(view.ask(CONF_FILES))).declared


def plan_policy(request: Request, declared: Declared, view: View) -> PolicyPlan:
    """Raises InvalidPolicy with every problem that can be seen."""
    if request.settings.due_only:
        from .last_applied import last_applied, require_finished  # other runs need not compile it

        require_finished(request, view)
        request, declared = last_applied(request, view)
    settings, conf = request.settings, Conf.of(view.ask(CONF_FILES))

    # What is declared grows by the members of groups, dated entries, the ledger's limits, and the features' objects.
    as_read = view_for(view, declared, settings)
    timing = timing_of(request, declared, as_read)
    view = timing.view
    declared, opened = _with_ledger(request, timing, as_read)
    declared = declared.with_findings(probes_without_login(declared, view))
    features = contributions(request, declared, view, conf)
    if settings.due_only:  # no date makes a feature's files or hooks due
        features = Contributions(features.declared)

    only = None if POLICY in request.parts else features.own_objects
    course = timing.course(features.declared, Remit(settings, request.owner, features.late_fields, only))
    plan, objects = course.plan, course.plan.target.objects
    of_kinds = reviewed(Proposal(features.declared, view.live, objects, view.facts), view, plan.changes)
    ledger = checked_ledger(opened, objects, course.carried, request, as_read) if opened else None

    generated = conf.generated_partitions() if features.generated is None else features.generated
    consequences = features.consequences(Outcome(objects, generated, bool(plan.changes)))
    change = conf_change(plan, features, view, conf, settings)
    if ledger and ledger.restarts:  # the ledger must not stop a slurmctld that could not start again
        refuse(load_faults(change.edit, objects, view, restart=True), features.declared)

    parts = _Parts(request, view, course, features, consequences, change)
    of_features = parts.changes_of_features()
    plan_id = PlanId(parts.digest(of_features), ledger.digest if ledger else "")
    before, after = policies_around(plan, view, reloads=change.is_needed)
    impact, refusals = effects_on_jobs(course, before, after, view, settings)
    of_time = course.findings(after)
    refusals += [*of_kinds.refusals, *of_time.refusals]
    # With due_only, usage that cannot be moved now must not keep the rest from ending. The journal has it.
    guarded, names = None if settings.due_only else ledger, features.declared.new_names
    preview = Preview(
        plan_id=plan_id,
        ledger=ledger,
        refusals=refusals_of(plan_id, course.removals, [*consequences.refusals, *refusals], guarded, request),
        warnings=[*(ledger.warnings if ledger else ()), *parts.warnings(after), *of_time.warnings],
        changes=[*course.changes, *of_features],
        text_diff=list(change.edit.diff()),
        moved_jobs=consequences.moved_jobs + len(course.moves),
        impact=[*consequences.impact, *of_time.impact, *impact, *of_kinds.impact],
        effects=_effects(plan, features, before, after),
        upcoming=of_time.upcoming,
        allocations=of_time.allocations,
        forecast=packed_forecast(plan.changes, objects, names, ledger, as_read) if request.keeps_record else "",
        sides=packed_sides(before, after, names, bool(of_features), view) if request.replays else "",
    )
    return PolicyPlan(preview, objects, change.edit, parts.work(), parts.record_during(), parts.other_hosts())


def _with_ledger(request: Request, timing: Timing, view: View) -> tuple[Declared, OpenLedger | None]:
    declared = timing.declared
    if request.ledger_entries is None and not timing.carries_usage:
        return declared, None
    opened = open_ledger(*(request.ledger_entries or ({}, ())), declared, view, request.settings)
    if not request.settings.due_only:
        return opened.declared, opened
    declared = with_applied_limits(declared, opened.plan.journal, request.settings.owner, view.live.objects)
    return declared, replace(opened, declared=replace(declared, problems=()))


def _effects(plan: Plan, features: Contributions, before: Effective, after: Effective) -> Sequence[Effect]:
    changes = [change for change in plan.changes if change.writes and not change.is_generated]
    if not changes:
        return ()
    from .._limits.effects import effects_of  # most runs change nothing, and need not compile it

    return effects_of(before, after, changes, unjudged=features.own_objects)


@dataclass(frozen=True)
class _Parts:
    """The parts of a plan, and the ways in which they are put together."""

    request: Request
    view: View
    course: Course
    features: Contributions
    consequences: AllConsequences
    change: ConfChange

    @property
    def plan(self) -> Plan:
        return self.course.plan

    @property
    def conf(self) -> Conf:
        return self.change.edit.conf

    def changes_of_features(self) -> Sequence[Change]:
        files = self.consequences.controller_files
        of_files = files.changes(self.conf.path, self.view.host) if files else ()
        return [*self.change.changes, *of_files]

    def digest(self, of_features: Sequence[Change]) -> str:
        changes = [*self.course.reviewed, *of_features]
        return digest(self.view.facts.cluster, changes, self._goal(changes), self.course.dated)

    def _goal(self, changes: Sequence[Change]) -> object:
        """What the features are heading for, and the site's own hooks that they are to run. None if they are there."""
        generated = [change for change in changes if change.is_generated and change.key.kind not in DATED_KINDS]
        if not self.features.wait_for_jobs and not generated:
            return None
        version, host = self.view.facts.version, self.view.host
        site_hooks = {key: site_values(self.conf, key, version, host) for key in (*HOOKS, SUBMIT_PLUGINS)}
        return [sorted(self.request.parts), self.features.goals, site_hooks]

    def warnings(self, policy: Effective) -> list[Notice]:
        declared = self.features.declared
        warnings = [*self.plan.warnings, *self.features.warnings, *self.consequences.warnings]
        if POLICY in self.request.parts:
            acknowledged = Acknowledged(self.request.settings.acknowledge)
            warnings += lint(declared, policy, logins_of(declared, self.view), acknowledged)
            warnings += accounts_left_in_partitions(self.plan.target.removed, policy)
        return [*warnings, *self.change.warnings]

    def record_during(self) -> Record:
        record = self._with_own_parts(self.plan.record_during)
        if self.change.changes and self.request.settings.edit_conf:
            return replace(record, features=record.features._replace(unloaded=True))
        return record

    def _with_own_parts(self, record: Record) -> Record:
        features = self.features.record(self.view.record.features, self.request.owner)
        return replace(record, lines=self.change.found_lines, features=features)

    def work(self) -> Work:
        commands = Commands(self.view)
        batches = {CONF: Batch(self.change.commands, self.change.expected)}
        for name, stage in zip((ADDITIONS, LATE, REMOVALS, QOS_REMOVALS), self.plan.order.stages):
            batches[name] = Batch(commands.of(stage.steps), stage.expected)
        first, additions = self.course.first, batches[ADDITIONS]
        batches[ADDITIONS] = Batch([*first.commands, *additions.commands], {**first.expected, **additions.expected})
        # After a survey, this host may be a node too, and get files as one.
        has_other_hosts = len(self.request.play.hosts) > 1 or self.view.survey is not None
        return Work(
            batches=batches,
            conf=self._conf_work(),
            controller_files=self.consequences.controller_files,
            steps=[*self.consequences.steps, *self.course.steps],
            record=self._with_own_parts(self.plan.record_after),
            waits_for_hosts=self.change.is_needed and has_other_hosts,
            going_first=[key for key, values in batches[ADDITIONS].expected.items() if values is None],
        )

    def _conf_work(self) -> ConfWork:
        conf, hooks, generated = self.conf, self.features.hooks, self.features.generated
        present = conf.generated_partitions()
        wanted = present if generated is None else generated
        had_hooks = {key: is_hooked(conf, key) or is_loaded(self.view.facts, key) for key in NODE_HOOKS}
        return ConfWork(
            path=conf.path,
            replacements=self.change.edit.replacements,
            reversal=self.change.edit.reversal,
            old_script=OldScript.beside(conf.path, self.view.host) if self.features.by_feature else None,
            hooks=hooks,
            coming=sorted(one.name for one in set(wanted) - set(present) if not one.retired),
            dropped=sorted(conf.generated.keys() - {one.name for one in wanted}),
            needed_qos=self.change.needed_qos,
            not_templated=self.change.not_templated,
            changes_node_hooks=any(hooks.get(key, had) != had for key, had in had_hooks.items()),
        )

    def _managed_in_conf(self) -> dict[str, list[str]]:
        """By the keys of the record's lines: the fields in which other hosts' copies follow this one."""
        declared = [key.name for key in self.features.declared.present if key.kind == PARTITION]
        fields = {name: set(QOS_RULES) for name in sorted({*self.change.found_lines, *declared})}
        for key, entry in (*self.view.record.all_entries(), *self.plan.record_after.all_entries()):
            if key.kind == PARTITION and key.name in fields:
                fields[key.name].update(entry.claims)
        return {name: sorted(own) for name, own in fields.items()}

    def other_hosts(self) -> OtherHosts:
        settings, facts, files = self.request.settings, self.view.facts, self.consequences.controller_files
        managed = self._managed_in_conf()
        model = None
        # What other hosts lack of an earlier run is not due.
        if settings.edit_conf and (managed or files) and (self.change.is_needed or not settings.due_only):
            model = ConfModel.of(self.change.edit, managed, facts, reconfigures=bool(self.change.commands))
        if files is None:
            return OtherHosts(model)
        order = HostOrder(
            conf=self.conf.path,
            cluster=facts.cluster,
            version=facts.version,
            hooks=self.features.hooks,
            controller_files=files,
            node_files=self.consequences.node_files,
            allow_restart=settings.allow_restart,
            plugin_dir=facts.config.get("plugindir", ""),
        )
        return OtherHosts(model, order, self.consequences.needed_hosts)
