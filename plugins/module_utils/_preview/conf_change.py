"""A plan's change to slurm.conf: the edit, its checks, and the reconfigure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .._kinds.registry import is_in_conf
from .._model.command import Command
from .._model.errors import listed
from .._model.notices import Notice
from .._model.objects import PARTITION, QOS, Key, Values
from .._model.settings import Settings
from .._model.steps import Expected
from .._model.view import View
from .._plan.change import Change
from .._plan.plan import Plan
from .._plan.restarts import restart_warnings
from .._slurm.conf.edit import ConfEdit, partition_lines
from .._slurm.conf.faults import Fault
from .._slurm.conf.lists import list_values
from .._slurm.conf.parsed import Conf
from .._slurm.conf.reconfigure import RECONFIGURE, live_updates, needed_qos, side_effects, to_be_shown
from .conf_checks import ignored_keys, load_faults, new_faults, refuse, unsettable
from .features import Contributions
from .marked_lines import marked_line_changes


@dataclass(frozen=True)
class ConfChange:
    edit: ConfEdit
    found_lines: Mapping[str, str]  # for the record: each edited partition's line, and each list, as it was found
    expected: Expected  # what slurmctld must show afterwards of the objects that change
    changes: Sequence[Change]  # of the features' lines
    commands: Sequence[Command] = ()  # the reconfigure comes first
    needed_qos: Sequence[str] = ()  # that slurmctld must know before slurm.conf changes
    not_templated: str = ""  # what the site's own template lacks; the run stops with this in place of the edit
    warnings: Sequence[Notice] = ()

    @property
    def is_needed(self) -> bool:
        return bool(self.expected or self.changes)


def conf_change(plan: Plan, features: Contributions, view: View, conf: Conf, settings: Settings) -> ConfChange:
    """Raises InvalidPolicy if slurmctld is known not to take the result."""
    patches = {one.key: one.after for one in plan.changes if one.writes and is_in_conf(one.key)}
    goal = {key: plan.target.objects.get(key, {}) for key in patches}
    partitions = {key: values for key, values in goal.items() if key.kind == PARTITION}
    expected: dict[Key, Values | None] = {key: values or None for key, values in goal.items()}
    expected.update({key: to_be_shown(values, patches[key]) for key, values in partitions.items()})

    # If the site templates slurm.conf, the file is checked as the template would have to write it.
    originals = view.record.lines if settings.edit_conf else {}
    texts, found_lines = partition_lines(conf, partitions, originals)
    lists, found_lines = list_values(conf, goal, found_lines)
    whole = edit = ConfEdit(conf, texts, features.hooks, features.generated, lists)
    if not settings.edit_conf:
        edit, found_lines = replace(whole, texts={}), dict(view.record.lines)
    change = ConfChange(edit, found_lines, expected, marked_line_changes(edit, view) if features.by_feature else [])
    keeps_running_values = "keeppartinfo" in view.facts.words("ReconfigFlags")
    faults = _faults(whole, change.is_needed, plan, view, settings)
    refuse([*faults, *(unsettable(patches) if keeps_running_values and settings.edit_conf else ())], features.declared)
    if not change.is_needed:
        return change
    if not settings.edit_conf:
        lack = _what_the_template_lacks(change, settings.prefix)
        return replace(change, edit=ConfEdit(conf), not_templated=lack, warnings=[Notice("not_templated", (), lack)])

    commands = [RECONFIGURE]
    if keeps_running_values:
        commands += [command for key in partitions for command in live_updates(key.name, expected[key] or {})]
    effects = side_effects(conf, view.partitions, patches, view.facts)
    return replace(
        change,
        commands=commands,
        needed_qos=needed_qos(plan.target.objects, view.facts),
        warnings=[*(Notice("reconfigure_side_effect", (), text) for text in effects), *restart_warnings(view)],
    )


def _faults(edit: ConfEdit, is_needed: bool, plan: Plan, view: View, settings: Settings) -> list[Fault]:
    entries = view.record.settled(view.live.objects).owners.get(settings.owner, {})
    faults = list(ignored_keys(edit, entries))
    if is_needed and settings.edit_conf:
        faults += load_faults(edit, plan.target.objects, view, restart=False)
    elif any(one.key.kind in (QOS, PARTITION) for one in plan.changes):
        faults += new_faults(edit, plan.target.objects, view)
    return faults


def _what_the_template_lacks(change: ConfChange, prefix: str) -> str:
    keys = [*change.expected, *(one.key for one in change.changes)]
    lines = [
        f"{prefix}edit_conf is false, and slurm.conf or slurmctld lacks what the plan needs for {listed(keys)}. "
        "A run stops before its removals until your template and a reconfigure set that."
    ]
    for path, going, coming in change.edit.differences():
        lines += [f"Take out of {path}: {text.rstrip()}" for text in going]
        lines += [f"Put into {path}: {text.rstrip()}" for text in coming]
    return "\n".join(lines)
