"""The step of a run that changes slurm.conf: the edit, its checks, and the reconfigure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._model.errors import Problem, listed
from .._model.objects import PARTITION, QOS, State
from .._plan.plan import Plan
from .._plan.restarts import restart_warnings
from .._run.apply import Batch
from .._run.features.plan import FeaturePlan
from .._slurm.conf.edit import ConfEdit, partition_lines
from .._slurm.controller import RECONFIGURE, live_updates
from .._slurm.reconfigure import needed_qos, side_effects
from .conf_checks import hidden_denials, load_faults, new_faults, refuse


class ConfStep:
    def __init__(self, plan: Plan, features: FeaturePlan, warnings: list[Problem]) -> None:
        self._setup = setup = features.setup
        cluster, conf = setup.cluster, setup.reading.conf
        planned = {one.key: one.after for one in plan.changes if one.key.kind == PARTITION and one.writes}
        wanted = {key: plan.target.objects[key] for key in planned}
        texts, self.originals = partition_lines(conf, wanted if cluster.settings.edit_conf else {}, setup.record.lines)
        self.edit = ConfEdit(conf, texts, setup.work.hooks, setup.clones)
        self.changes = features.conf_changes(self.edit)
        self.batch, self.not_templated = Batch([], wanted), ""
        self.needed_qos: list[str] = []
        differs = bool(wanted or self.changes)
        self._check(plan, wanted, reconfigures=differs and cluster.settings.edit_conf)
        if not differs:
            return
        if not cluster.settings.edit_conf:
            self.not_templated = self._lacking([*wanted, *(change.key for change in self.changes)])
            warnings.append(Problem((), self.not_templated))
            self.edit = ConfEdit(conf, {})
            return
        facts = cluster.facts
        self.needed_qos = needed_qos(plan.target.objects, facts)
        self.edit.check(cluster.runner)
        effects = (
            *side_effects(conf, setup.reading.partitions, planned, facts),
            *restart_warnings(cluster.view(setup.reading)),
        )
        warnings += [Problem((), text) for text in effects]
        commands = [RECONFIGURE]
        if "keeppartinfo" in facts.words("ReconfigFlags"):
            commands += [live_update for key in wanted for live_update in live_updates(key.name, wanted[key])]
        self.batch = Batch(commands, wanted)

    def _check(self, plan: Plan, wanted: State, reconfigures: bool) -> None:
        """If the site templates slurm.conf, the file is checked as the template would have to write it."""
        setup, edit = self._setup, self.edit
        cluster, reading, objects = setup.cluster, setup.reading, plan.target.objects
        if not cluster.settings.edit_conf:
            edit = replace(edit, texts=partition_lines(edit.conf, wanted, {})[0])
        entries = setup.record.settled(reading.live.objects).owners.get(cluster.settings.owner, {})
        faults = list(hidden_denials(edit, entries))
        if reconfigures:
            faults += load_faults(cluster, reading, edit, objects, restart=False)
        elif any(change.key.kind in (QOS, PARTITION) for change in plan.changes):
            faults += new_faults(cluster, reading, edit, objects)
        refuse(faults, setup.declared)

    def _lacking(self, what: Sequence[object]) -> str:
        lines = [
            f"\n{verb} {path}: {text.rstrip()}"
            for path, before, after in self.edit.differences()
            for verb, texts in (("Take out of", before), ("Put into", after))
            for text in texts
        ]
        return (
            f"{self._setup.prefix}edit_conf is false, and slurm.conf or slurmctld lacks what the plan needs for "
            f"{listed(what)}. A run stops before its removals until your template and a reconfigure set that."
            + "".join(lines)
        )

    def for_copies(self, has_features: bool) -> dict[str, Any]:
        """Empty if the other hosts' copies are not ours to edit."""
        setup = self._setup
        names = {*self.originals, *(key.name for key in setup.declared.present if key.kind == PARTITION)}
        if not setup.cluster.settings.edit_conf or not (names or has_features):
            return {}
        return {
            **self.edit.for_copies(setup.cluster.facts.cluster, sorted(names)),
            "version": setup.cluster.facts.version,
            "reloads": bool(self.batch.commands),
        }
