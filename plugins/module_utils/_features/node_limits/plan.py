"""What node limits add to a plan: a QOS for each node, the generated partitions, and the Lua plugin."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._model.errors import listed
from ..._model.generated import GeneratedPartition, generated_qos
from ..._model.notices import Notice
from ..._model.objects import PARTITION, QOS, Key, State, Values
from ..._plan.ownership import ownership_of
from ..._plan.remit import Remit
from ..._plan.target import target_of
from ..._slurm.conf.generated import generated_line
from ..._slurm.conf.hooks import SUBMIT_PLUGINS
from ..interface import Context, Contribution, Planner
from .consequences import PlannedLimits
from .costs import Members, node_objects
from .partitions import partition_change
from .requirements import unmet_requirements
from .settings import NodeLimit


def plan(given: Sequence[NodeLimit] | None, context: Context) -> Contribution:
    if not context.is_selected:
        return Contribution()
    entries, problems = [], []
    for entry in given or ():
        if unmet := list(unmet_requirements(entry, context)):
            problems += unmet
        else:
            entries.append(entry)
    members = _members(context) if entries else {}
    node_qos = node_objects(entries, members, _state_without_limits(entries, context), problems)
    objects: dict[Key, Values] = {key: values for key, (values, __) in node_qos.items()}

    present = context.conf.generated_partitions()
    shared = [name for entry in entries for name in entry.partitions]
    wanted = [GeneratedPartition(name, node) for name in shared for node in members[name]]
    change, notes = partition_change(present, wanted, context.view)
    goal = [
        [vars(replace(entry, path=())) for entry in entries],
        sorted((key.name, values) for key, values in objects.items()),
        [generated_line(context.conf, partition, {}) for partition in wanted],
    ]
    retired = [one._replace(retired=True) for one in present if one.name in change.going and not change.dropped]
    for partition in retired:
        key = Key(QOS, generated_qos(partition.node))
        objects.setdefault(key, context.view.live.objects.get(key, {}))
    generated = [*wanted, *retired]

    return Contribution(
        objects=objects,
        paths={key: path for key, (__, path) in node_qos.items()},
        hooks={SUBMIT_PLUGINS: bool(wanted)},
        generated=generated,
        remembered={"retired_at": change.retired_at},
        goal=goal,
        waits_for_jobs=bool(retired),
        problems=problems,
        warnings=[*_undefined_nodes(entries, context), *(Notice("node_limits_going", (), note) for note in notes)],
        consequences=PlannedLimits(entries, members, change, context).consequences,
    )


def _members(context: Context) -> Members:
    """A node that slurm.conf lacks would stop slurmctld if a partition's line named it."""
    conf = context.conf
    return {name: [node for node in context.view.nodes_of(name) if node in conf.nodes] for name in conf.partitions}


def _undefined_nodes(entries: Sequence[NodeLimit], context: Context) -> Iterator[Notice]:
    for entry in entries:
        nodes = {node for name in entry.partitions for node in context.view.nodes_of(name)}
        if undefined := sorted(nodes - context.conf.nodes):
            message = f"slurm.conf does not define {listed(undefined)}, so jobs for these partitions cannot use them."
            yield Notice("node_limits_undefined_nodes", entry.path, message, tuple(entry.partitions))


def _state_without_limits(entries: Sequence[NodeLimit], context: Context) -> State:
    """To see what the shared partitions' own QOS are to become. Empty where none of them can have one."""
    keys = [Key(PARTITION, name) for entry in entries for name in entry.partitions]
    if not keys:
        return {}
    live, declared, settings = context.view.live, context.declared, context.settings
    record = context.view.record.settled(live.objects)
    claimed = record.owners.get(settings.owner, {})
    if not any(live.objects[key].get("qos") or key in declared.present or key in claimed for key in keys):
        return {}
    return target_of(declared, live, ownership_of(declared, live, record, Remit(settings, settings.owner))).objects


PLANNER = Planner(plan)
