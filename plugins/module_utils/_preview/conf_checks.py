"""Refusing beforehand what would leave slurmctld unable to start, or slurm.conf with an error for every user."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .._model.declared import Declared
from .._model.errors import InvalidPolicy, Problem
from .._model.objects import PARTITION, Key, State, Values
from .._model.record import Entries, Entry
from .._model.releases import RECONFIGURE_RESTARTS
from .._model.values import items
from .._run.cluster import Cluster, Reading
from .._slurm.conf import faults
from .._slurm.conf.edit import ConfEdit
from .._slurm.conf.faults import Fault, Parsed


def refuse(faults: Iterable[Fault], declared: Declared) -> None:
    """Each at the first of its fields that the inventory names."""
    problems = [
        Problem(next(filter(None, (declared.path(*field) for field in fault.fields)), ()), fault.message)
        for fault in faults
    ]
    if problems:
        raise InvalidPolicy(problems)


def _parsed(edit: ConfEdit) -> Parsed:
    return Parsed.of(edit.conf.flattened(edit.changed))


def new_faults(cluster: Cluster, reading: Reading, edit: ConfEdit, objects: State) -> list[Fault]:
    """For a run that does not have slurmctld load its files: those that the run would leave for the next start."""
    version = cluster.facts.version
    found = list(faults.qos_faults(_parsed(edit), objects, version))
    old = faults.qos_faults(_parsed(ConfEdit(edit.conf, {})), reading.live.objects, version) if found else ()
    return sorted(set(found) - set(old))


def load_faults(cluster: Cluster, reading: Reading, edit: ConfEdit, objects: State, restart: bool) -> Iterator[Fault]:
    """All that is known to stop slurmctld as it loads the edited files, by a reconfigure or by a restart."""
    facts, conf = cluster.facts, _parsed(edit)
    yield from faults.qos_faults(conf, objects, facts.version)
    yield from faults.plugin_faults(conf, facts)
    if facts.config.get("hash_val", "").startswith("Different"):  # somebody's edit has not been loaded yet
        nodes = faults.read_node_kinds(cluster.runner)
        yield from faults.undefined_nodes(conf, nodes)
        if not RECONFIGURE_RESTARTS.holds_on(facts.version) and not restart:
            yield from faults.changed_nodes(conf, nodes, reading.partitions, facts)


def _ignored_denials(values: Values, has_key: bool) -> set[str]:
    """Slurm complains of an empty DenyQos too, which the empty name stands for."""
    if not values.get("allow_qos") or not (has_key or values.get("deny_qos")):
        return set()
    return {"", *items(values.get("deny_qos", ""))}


def hidden_denials(edit: ConfEdit, entries: Entries) -> Iterator[Fault]:
    """A DenyQos beside an AllowQos. What a line has now, or had when it was found, is not held against it."""
    for name, text in edit.texts.items():
        line, key = edit.conf.partitions[name], Key(PARTITION, name)
        new, claims = line._replace(text=text), entries.get(key, Entry()).claims
        found = {**line.values, **{field: claim.found for field, claim in claims.items()}}
        before = _ignored_denials(line.values, "denyqos" in line.settings) | _ignored_denials(found, False)
        if _ignored_denials(new.values, "denyqos" in new.settings) <= before:
            continue
        allowed, denied = items(new.values["allow_qos"]), items(new.values.get("deny_qos", ""))
        rest = ", ".join(qos for qos in allowed if qos not in denied)
        if "denyqos" in line.defaults:
            cure = "Move DenyQos= from the PartitionName=DEFAULT line to the partitions that need it."
        elif rest:
            cure = f"Write `allow_qos: [{rest}]` with `deny_qos: unset`, or `allow_qos: unset` with your deny_qos."
        else:
            cure = "Write `unset` for one of allow_qos and deny_qos."
        yield Fault(
            f"{key} would have both AllowQos={','.join(allowed)} and DenyQos={','.join(denied)}. Slurm would ignore "
            f"DenyQos, and print an error at every user's every command. {cure}",
            ((key, "deny_qos"), (key, "allow_qos")),
        )
