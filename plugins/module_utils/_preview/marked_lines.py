"""The changes to the lines that features add to slurm.conf, as people review them. Any of them takes a reconfigure."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.generated import is_generated_qos
from .._model.objects import CONF_LINE, GENERATED_PARTITION, Key, Values
from .._model.view import View
from .._plan.change import Change
from .._slurm.conf.edit import ConfEdit, moves_hook
from .._slurm.conf.generated import generated_line
from .._slurm.conf.hook_lines import hook_value, is_hooked, site_values
from .._slurm.conf.hooks import HOOKS, not_as_wanted
from .._slurm.conf.syntax import Line


def marked_line_changes(edit: ConfEdit, view: View) -> list[Change]:
    changes = [*_partition_changes(edit), *_hook_changes(edit, view)]
    if changes:
        return changes
    lines_move = edit.changed != ConfEdit(edit.conf, edit.texts).changed
    if lines_move or _is_unloaded(edit, view):
        return list(Change.between(Key(CONF_LINE, "generated"), {"loaded": "no"}, {"loaded": "yes"}))
    return []


def _is_unloaded(edit: ConfEdit, view: View) -> bool:
    """Whether slurm.conf is as it should be, but slurmctld has not loaded it, as after a run that was killed."""
    running = {name for name, shown in view.partitions.items() if is_generated_qos(shown.get("QoS", ""))}
    if view.record.features.unloaded or running != edit.conf.generated.keys():
        return True
    return bool(not_as_wanted(view.facts, edit.hooks))


def _hook_changes(edit: ConfEdit, view: View) -> Iterator[Change]:
    conf = edit.conf
    for key, on in edit.hooks.items():
        if not moves_hook(conf, key, on):
            continue
        value, site = hook_value(conf, key), ", ".join(site_values(conf, key, view.facts.version, view.host))
        ours = {"value": value or site}
        if site and key in HOOKS:
            ours["also_runs"] = site
        after = ours if on and value else None
        before = None
        if is_hooked(conf, key):
            before = {"value": "other lines too"} if after else ours
        yield from Change.between(Key(CONF_LINE, key), before, after)


def _partition_changes(edit: ConfEdit) -> Iterator[Change]:
    if edit.generated is None:
        return
    old = {name: Line.of(line.text).settings() for name, line in edit.conf.generated.items()}
    new = {one.name: Line.of(generated_line(edit.conf, one, edit.texts)).settings() for one in edit.generated}
    for name in sorted({*old, *new}):
        key = Key(GENERATED_PARTITION, name)
        if name in old and name in new:
            yield from Change.between(key, old[name], new[name])
        else:
            yield from Change.between(key, _in_brief(old.get(name)), _in_brief(new.get(name)))


def _in_brief(settings: Values | None) -> Values | None:
    """The other keys are those of the shared partition."""
    return {key: settings.get(key, "") for key in ("nodes", "qos")} if settings else None
