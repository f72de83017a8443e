"""What in slurm.conf would stop slurmctld, as far as that can be known without starting it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..._kinds.registry import references
from ..._model.cluster import Facts
from ..._model.errors import listed
from ..._model.host import Host
from ..._model.notation import hosts
from ..._model.objects import PARTITION, QOS, Key, State
from ..._model.releases import MISSING_QOS_IN_A_LIST_IS_FATAL, Version
from ..._model.values import items
from .partition_line import managed
from .syntax import lines


class Fault(NamedTuple):
    message: str
    fields: tuple[tuple[Key, str], ...] = ()  # the objects and fields that have a part in it


class WholeConf(NamedTuple):
    """A whole configuration, with PartitionName=DEFAULT applied. Keys are in lower case."""

    settings: Mapping[str, str]
    partitions: Mapping[str, Mapping[str, str]]
    nodes: frozenset[str]
    node_sets: frozenset[str]

    @classmethod
    def of(cls, text: str) -> WholeConf:
        settings: dict[str, str] = {}
        defaults: dict[str, str] = {}
        partitions, nodes, node_sets = {}, set(), set()
        for line in lines(text):
            given = line.settings()
            kind, name = next(iter(given.items()), ("", ""))
            if kind == "partitionname" and name.upper() == "DEFAULT":
                defaults.update(given)
            elif kind == "partitionname":
                partitions[name] = {**defaults, **given}
            elif kind == "nodename" and name.upper() != "DEFAULT":
                nodes.update(hosts(name))
            elif kind == "nodeset":
                node_sets.add(name)
            elif kind != "nodename":
                settings.update(given)
        return cls(settings, partitions, frozenset(nodes), frozenset(node_sets))


def qos_faults(conf: WholeConf, objects: State, version: Version) -> Iterator[Fault]:
    """Where the partitions and the QOS among `objects` do not go together."""
    holders: defaultdict[Key, list[Key]] = defaultdict(list)
    for name, settings in conf.partitions.items():
        partition = Key(PARTITION, name)
        values = managed(settings)
        for field, __, qos in references(partition, values):
            if qos not in objects and (field == "qos" or MISSING_QOS_IN_A_LIST_IS_FATAL.holds_on(version)):
                message = f"slurm.conf gives {partition} the missing {qos}, so slurmctld could not start. Mend that."
                yield Fault(message, ((partition, field), (qos, "")))
        if "qos" in values:
            holders[Key(QOS, values["qos"])].append(partition)
    for qos, partitions in holders.items():
        if len(partitions) > 1 and "Relative" in items(objects.get(qos, {}).get("flags", "")):
            yield Fault(
                f"{qos} has the flag Relative, and is the QOS of the partitions {listed(p.name for p in partitions)}. "
                "slurmctld does not start if several share such a QOS. Give each partition its own.",
                (*((partition, "qos") for partition in partitions), (qos, "flags")),
            )


def plugin_faults(conf: WholeConf, facts: Facts, host: Host) -> Iterator[Fault]:
    folders = conf.settings.get("plugindir") or facts.config.get("plugindir", "")
    for plugin in items(conf.settings.get("jobsubmitplugins", "")):
        if message := missing_plugin(plugin, folders, host):
            yield Fault(message)


def missing_plugin(plugin: str, plugin_dir: str, host: Host) -> str:
    """A message if this host lacks a job_submit plugin. Nothing is known where slurmctld has files of its own."""
    file = f"job_submit_{plugin.strip().rpartition('/')[2]}.so"
    listings = [names for names in map(host.folder, plugin_dir.split(":")) if names is not None]
    if not listings or any(file in names for names in listings):
        return ""
    why = "Install a Slurm that was built with Lua" if "_lua" in file else "Install it"
    return f"{plugin_dir} has no {file}, so slurmctld could not start with JobSubmitPlugins={plugin}. {why}."


def undefined_nodes(conf: WholeConf, running: Mapping[str, bool]) -> Iterator[Fault]:
    known = {"ALL", *conf.nodes, *conf.node_sets, *(name for name, is_dynamic in running.items() if is_dynamic)}
    for name, settings in conf.partitions.items():
        named = {node.lstrip("+-") for node in hosts(settings.get("nodes", ""))}
        unknown = sorted(node for node in named - known if node.strip() and node.upper() != "ALL")
        if unknown:
            yield Fault(
                f"slurm.conf puts {listed(unknown)} into partition {name} without a NodeName line, so slurmctld could "
                "not start. Mend that."
            )


def changed_nodes(
    conf: WholeConf, running: Mapping[str, bool], partitions: Mapping[str, Mapping[str, str]], facts: Facts
) -> Iterator[Fault]:
    """Before Slurm 23.11, slurmctld dies of a reconfigure that changes the set of nodes."""
    static = {name for name, is_dynamic in running.items() if not is_dynamic}
    # Cloud nodes that are powered down show only as members of partitions.
    members = {node for shown in partitions.values() for node in hosts(shown.get("Nodes", ""))}
    differences = {"adds": conf.nodes - static - members, "drops": static - conf.nodes}
    edits = [f"{verb} {listed(sorted(nodes))}" for verb, nodes in differences.items() if nodes]
    most = conf.settings.get("maxnodecount", "")
    if not edits and most.isdecimal() and str(max(int(most), len(conf.nodes))) != facts.config.get("maxnodecount"):
        edits = ["changes MaxNodeCount"]
    if edits:
        yield Fault(
            f"slurm.conf has an edit that slurmctld has not loaded, which {' and '.join(edits)}. Before Slurm 23.11, a "
            "reconfigure would stop slurmctld. Restart slurmctld and every slurmd first, or undo that edit."
        )
