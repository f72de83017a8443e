"""What protected GPUs add to a plan: the QOS, the hook and the balancer, in the order in which they are safe.

Switching on: the hook is loaded, the running jobs are lifted, and only then does the QOS begin to preempt.
Switching off: the QOS stops preempting, the hook goes, and only then do the jobs get Slurm's own priorities back.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from ..._host.plan.controller import ControllerFiles
from ..._model.command import Command
from ..._model.host_paths import dumps
from ..._model.notices import Notice
from ..._model.objects import QOS, Key, State, Values
from ..._model.record import PRESENT
from ..._model.releases import RECONFIGURE_RESTARTS
from ..._model.serial import serializable
from ..._slurm.conf.hooks import PREP_PLUGINS
from ..interface import Consequences, Context, Contribution, Outcome, Planner
from ..steps import AFTER_REMOVALS, BEFORE_EDIT, BEFORE_LATE_FIELDS, FeatureStep, RunningCluster
from .balancer import BALANCER, SettingsFile, installed_settings, service, wanted_settings
from .programs.paths import GPU_SETTINGS
from .qos import EXEMPT, MODE, missing_settings, qos_problems, qos_values, warnings_of
from .settings import PATH, Protection

_HOOK = "PrologSlurmctld"
_NO_SYSTEMD = (
    f"This host does not run systemd. Start {BALANCER} as root, and keep it running; until then, nobody preempts."
)
_RESTART_BY_HAND = f"The balancer gets new code, and this host does not run systemd. Restart {BALANCER} after the run."


def plan(wanted: Protection | None, context: Context) -> Contribution:
    installed = installed_settings(context.view.host)
    if not context.is_selected:
        return Contribution(objects=dict(_as_they_are(wanted, installed, context)))
    old = [Key(QOS, installed["qos"])] if installed else []
    consequences = _Planned(wanted, installed, context).consequences
    if not wanted:
        return Contribution(own_objects=old, hooks={_HOOK: False, PREP_PLUGINS: False}, consequences=consequences)
    key, view, declared = Key(QOS, wanted.qos), context.view, context.declared
    return Contribution(
        objects={} if key in declared.absent else {key: qos_values(declared, key)},
        paths={key: (*PATH, "qos")},
        late_fields=[] if _preempts(view.live.objects, wanted.qos) else [(key, MODE)],
        own_objects=[key, *old],
        hooks={_HOOK: True, PREP_PLUGINS: not RECONFIGURE_RESTARTS.holds_on(view.facts.version)},
        goal=asdict(wanted),
        problems=[*qos_problems(declared, key), *missing_settings(view.facts)],
        consequences=consequences,
    )


def _preempts(state: State, qos: str) -> bool:
    return "within" in state.get(Key(QOS, qos), {}).get(MODE, "")


def _as_they_are(wanted: Protection | None, installed: SettingsFile, context: Context) -> Iterator[tuple[Key, Values]]:
    """The tags leave this feature out, which must not read as the removal of its QOS."""
    view, declared = context.view, context.declared
    old, new = installed.get("qos"), wanted.qos if wanted else None
    for name in filter(None, (old, new)):
        key = Key(QOS, name)
        entry = view.record.settled(view.live.objects).owners.get(context.settings.owner, {}).get(key)
        was_declared = entry is not None and entry.named == PRESENT
        if key in declared.absent or not (name == new or was_declared):
            continue
        claims = entry.claims if entry and name == old else {}
        written = {field: claims[field].wrote for field in (MODE, EXEMPT) if field in claims}
        yield key, {**written, **declared.present.get(key, {})}


@serializable
@dataclass(frozen=True)
class AwaitEndOfPreemption(FeatureStep):
    """slurmdbd tells slurmctld of a change after sacctmgr has returned."""

    qos: str

    def carry_out(self, cluster: RunningCluster) -> None:
        def faults() -> list[str]:
            preempts = "within" in cluster.preempt_modes().get(self.qos, "")
            return [f"QOS {self.qos} has PreemptMode=within"] if preempts else []

        cluster.wait(faults)


@dataclass(frozen=True)
class _Planned:
    wanted: Protection | None
    installed: SettingsFile
    context: Context

    def consequences(self, outcome: Outcome) -> Consequences:
        steps, warnings = self._release_of_old_qos(outcome)
        if not self.wanted:
            # The run still needs the balancer, to release the jobs.
            meanwhile = {GPU_SETTINGS: dumps({**self.installed, "active": False})} if self.installed else {}
            files = ControllerFiles({_HOOK: None}, {GPU_SETTINGS: None}, meanwhile, [service(False, bool(meanwhile))])
            return Consequences(files, steps=steps, warnings=warnings)
        context, view = self.context, self.context.view
        jobs_are_lifted = _preempts(view.live.objects, self.wanted.qos) and context.has_hook(_HOOK)
        if not jobs_are_lifted or view.record.features.unloaded:
            steps.append(FeatureStep(BEFORE_LATE_FIELDS, [Command([BALANCER, "protect"])]))
        settings = wanted_settings(self.wanted, outcome, view.state_dir)
        if outcome.changes_objects or settings != self.installed:
            warnings += warnings_of(self.wanted, outcome.objects)
        hooks = {_HOOK: context.site_values(_HOOK)}
        files = ControllerFiles(hooks, {GPU_SETTINGS: dumps(settings)}, services=[service(True)])
        return Consequences(files, steps=steps, warnings=[*warnings, *self._without_systemd()])

    def _release_of_old_qos(self, outcome: Outcome) -> tuple[list[FeatureStep], list[Notice]]:
        old = self.installed.get("qos", "")
        if not old or (self.wanted and self.wanted.qos == old):
            return [], []
        release = FeatureStep(AFTER_REMOVALS, [Command([BALANCER, "release", "--qos", old])])
        if _preempts(outcome.objects, old):
            message = f"QOS {old} keeps PreemptMode=within, so any of its jobs will preempt those of lower priority."
            return [release], [Notice("gpus_old_qos_preempts", (), message, (old,))]
        return [AwaitEndOfPreemption(BEFORE_EDIT, [], old), release], []

    def _without_systemd(self) -> Iterator[Notice]:
        host = self.context.view.host
        if host.has_systemd:
            return
        if not self.installed:
            yield Notice("gpus_by_hand", PATH, _NO_SYSTEMD)
        elif host.programs.differ:
            yield Notice("gpus_by_hand", PATH, _RESTART_BY_HAND)


PLANNER = Planner(plan, settings_file=GPU_SETTINGS, services=[service(True)])
