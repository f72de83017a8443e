"""The plan of a run, from what is declared and the view: objects, slurm.conf, features, guards and impact."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._features.feature import POLICY
from .._features.interface import Outcome
from .._host.plan.submit_script import OldScript
from .._kinds.kind import Proposal
from .._kinds.partition import QOS_RULES
from .._ledger.preview import open_ledger
from .._limits.effective import Effective
from .._limits.lint import accounts_left_in_partitions, lint
from .._model.declared import Declared
from .._model.effect import Effect
from .._model.notices import Acknowledged, Notice
from .._model.objects import PARTITION, State
from .._model.record import Record
from .._model.view import CONF_FILES, View
from .._plan.change import Change
from .._plan.changes import digest
from .._plan.commands import Commands
from .._plan.guards import PlanId
from .._plan.on_demand import resolved, view_for
from .._plan.plan import Plan, make_plan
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
from .preview import Preview, checked_ledger, refusals_of
from .request import Request
from .review import reviewed
from .unix_groups import logins_of, probes_without_login, with_group_members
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


def plan_policy(request: Request, declared: Declared, view: View) -> PolicyPlan:
    """Raises InvalidPolicy with every problem that can be seen."""
    settings, conf = request.settings, Conf.of(view.ask(CONF_FILES))

    view = view_for(view, declared, settings)
    declared = resolved(declared, view, request.owner)
    # What is declared grows by the members of groups, the ledger's limits, and the features' objects.
    declared = with_group_members(declared, view).with_findings(probes_without_login(declared, view))
    opened = None
    if request.ledger is not None:
        opened = open_ledger(request.ledger, request.methods, declared, view, settings)
        declared = opened.declared
    features = contributions(request, declared, view, conf)

    only = None if POLICY in request.parts else features.own_objects
    remit = Remit(settings, request.owner, features.late_fields, only)
    plan = make_plan(features.declared, view.live, view.record, view.facts, remit)
    objects = plan.target.objects
    of_kinds = reviewed(Proposal(features.declared, view.live, objects, view.facts), view, plan.changes)
    ledger = checked_ledger(opened, objects, request, view) if opened else None

    generated = conf.generated_partitions() if features.generated is None else features.generated
    consequences = features.consequences(Outcome(objects, generated, bool(plan.changes)))
    change = conf_change(plan, features, view, conf, settings)
    if ledger and ledger.restarts:  # the ledger must not stop a slurmctld that could not start again
        refuse(load_faults(change.edit, objects, view, restart=True), features.declared)

    parts = _Parts(request, view, plan, features, consequences, change)
    changes = parts.changes()
    plan_id = PlanId(digest(view.facts.cluster, changes, parts.goal(changes)), ledger.digest if ledger else "")
    before, after = policies_around(plan, view, reloads=change.is_needed)
    impact, refusals = effects_on_jobs(plan, before, after, view, settings)
    removals = [one.key for one in plan.changes if one.is_removal]
    preview = Preview(
        plan_id=plan_id,
        ledger=ledger,
        refusals=refusals_of(
            plan_id, removals, [*consequences.refusals, *refusals, *of_kinds.refusals], ledger, request
        ),
        warnings=[*(ledger.warnings if ledger else ()), *parts.warnings(after)],
        changes=changes,
        text_diff=list(change.edit.diff()),
        moved_jobs=consequences.moved_jobs,
        impact=[*consequences.impact, *impact, *of_kinds.impact],
        effects=_effects(plan, features, before, after),
    )
    return PolicyPlan(preview, objects, change.edit, parts.work(), parts.record_during(), parts.other_hosts())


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
    plan: Plan
    features: Contributions
    consequences: AllConsequences
    change: ConfChange

    @property
    def conf(self) -> Conf:
        return self.change.edit.conf

    def changes(self) -> Sequence[Change]:
        files = self.consequences.controller_files
        of_files = files.changes(self.conf.path, self.view.host) if files else ()
        return [*self.plan.changes, *self.change.changes, *of_files]

    def goal(self, changes: Sequence[Change]) -> object:
        """What the features are heading for, and the site's own hooks that they are to run. None if they are there."""
        if not self.features.wait_for_jobs and not any(change.is_generated for change in changes):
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
        # After a survey, this host may be a node too, and get files as one.
        has_other_hosts = len(self.request.play.hosts) > 1 or self.view.survey is not None
        return Work(
            batches=batches,
            conf=self._conf_work(),
            controller_files=self.consequences.controller_files,
            steps=self.consequences.steps,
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
        if settings.edit_conf and (managed or files):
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
