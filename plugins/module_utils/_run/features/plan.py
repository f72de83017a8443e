"""All features together: who owns them, which of them a run takes up, and the changes that people review."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from ..._features.node_limits.plan import NodeLimits
from ..._features.protected_gpus.plan import Protected
from ..._features.protected_gpus.programs.paths import GPU_SETTINGS
from ..._features.scratch import plan
from ..._features.scratch.programs.paths import SCRATCH_SETTINGS
from ..._host.controller import ControllerFiles
from ..._host.installed import is_ours
from ..._model.errors import Problem
from ..._model.features import POLICY, PROTECTED, SCRATCH
from ..._model.generated import is_generated_qos
from ..._model.objects import CLONE, CONF_LINE, Key, State
from ..._model.record import FeatureRecord
from ..._plan.changes import Change
from ..._programs.dispatch import HOOKS
from ..._slurm.conf.edit import ConfEdit, moves_hook
from ..._slurm.conf.generated import PLUGINS, clone_line, hook_value, is_hooked, is_loaded
from ..._slurm.conf.syntax import Line
from .setup import Setup


class FeaturePlan:
    """Make it, call `declare`, make the plan of the objects, and call `judge`."""

    def __init__(self, setup: Setup, owner: str | None, parts: Collection[str]) -> None:
        self.setup = setup
        self._owner, self._parts = owner or "", parts
        features, holder = setup.declared.features, setup.record.features.owner
        wanted = [name for name, value in vars(features).items() if value]
        self.is_active = bool(owner) and (holder == owner or bool(wanted))
        if wanted and holder not in ("", owner) and self._is_installed():
            message = f"owner {holder} has the features that add to slurm.conf, and one owner must have them all."
            setup.declared.problems.append(Problem((), f"Owner {owner} declares {', '.join(wanted)}, but {message}"))
            self.is_active = False
        self._features: list[NodeLimits | Protected] = []
        self._surveyed = False

    def _is_installed(self) -> bool:
        conf = self.setup.reading.conf
        hooked = any(is_hooked(conf, key) for key in (*HOOKS, PLUGINS))
        return hooked or bool(conf.clones) or any(map(is_ours, (GPU_SETTINGS, SCRATCH_SETTINGS)))

    @property
    def needs_survey(self) -> bool:
        return self.is_active and SCRATCH in self._parts and plan.is_involved(self.setup)

    def declare(self, survey: plan.Survey | None) -> None:
        setup = self.setup
        if not self.is_active:
            return
        setup.work.files.update(conf=setup.reading.conf.path, hooks={})
        if SCRATCH in self._parts:
            self._surveyed = self.needs_survey
            plan.plan_scratch(setup, survey if self._surveyed else None)
        self._features = [
            *([NodeLimits(setup)] if POLICY in self._parts else []),
            Protected(setup, PROTECTED in self._parts),
        ]
        for feature in reversed(self._features):
            feature.declare()

    def judge(self, state: State, changes_anything: bool) -> None:
        for feature in self._features:
            feature.judge(state, changes_anything)

    def record(self, unloaded: bool) -> FeatureRecord:
        old = self.setup.record.features
        if not self.is_active:
            return old
        retired_at = self.setup.work.retired_at if POLICY in self._parts else old.retired_at
        return FeatureRecord(self._owner, old.scratch or self._surveyed, retired_at, unloaded)

    def goal(self) -> Any:
        """What the features are heading for, whatever the queue holds."""
        setup, features = self.setup, self.setup.declared.features
        clones = [clone_line(setup.reading.conf, clone, {}) for clone in setup.clones or () if not clone.retired]
        limits = [vars(replace(entry, path=())) for entry in features.node_limits]
        copied = sorted(
            (key.name, values) for key, values in setup.declared.present.items() if is_generated_qos(key.name)
        )
        sites = {key: setup.site(key) for key in (*HOOKS, PLUGINS)}
        return [sorted(self._parts), features.scratch, features.protected, limits, limits and copied, clones, sites]

    def conf_changes(self, edit: ConfEdit) -> list[Change]:
        """Any of these takes a reconfigure."""
        if not self.is_active:
            return []
        changes = [*self._clone_changes(edit), *self._hook_changes()]
        moved = edit.changed != ConfEdit(edit.conf, edit.texts).changed
        if not changes and (moved or self._is_unloaded()):
            changes += Change.between(Key(CONF_LINE, "generated"), {"loaded": "no"}, {"loaded": "yes"})
        return changes

    def file_changes(self) -> list[Change]:
        return (
            list(ControllerFiles(self.setup.work.files, self.setup.cluster.runner).changes()) if self.is_active else []
        )

    def _is_unloaded(self) -> bool:
        setup, facts = self.setup, self.setup.cluster.facts
        running = {name for name, shown in setup.reading.partitions.items() if is_generated_qos(shown.get("QoS", ""))}
        return (
            setup.record.features.unloaded
            or running != setup.reading.conf.clones.keys()
            or any(is_loaded(facts, key) != on for key, on in setup.work.hooks.items() if key in HOOKS)
            or (setup.work.hooks.get(PLUGINS, False) and "lua" not in facts.config["jobsubmitplugins"])
        )

    def _hook_changes(self) -> Iterator[Change]:
        conf = self.setup.reading.conf
        for key, on in self.setup.work.hooks.items():
            if moves_hook(conf, key, on):
                value, site = hook_value(conf, key), ", ".join(self.setup.site(key))
                ours = {"value": value or site, **({"also_runs": site} if site and key in HOOKS else {})}
                before = None if not is_hooked(conf, key) else {"value": "other lines too"} if on and value else ours
                yield from Change.between(Key(CONF_LINE, key), before, ours if on and value else None)

    def _clone_changes(self, edit: ConfEdit) -> Iterator[Change]:
        conf = edit.conf
        if edit.clones is None:
            return
        before = {name: Line.of(line.text).settings() for name, line in conf.clones.items()}
        after = {clone.name: Line.of(clone_line(conf, clone, edit.texts)).settings() for clone in edit.clones}
        for name in sorted({*before, *after}):
            sides = [side.get(name) for side in (before, after)]
            if None in sides:
                sides = [side and {key: side.get(key, "") for key in ("nodes", "qos")} for side in sides]
            yield from Change.between(Key(CLONE, name), sides[0], sides[1])
