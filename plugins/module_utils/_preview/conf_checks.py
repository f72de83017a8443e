"""Refusing beforehand what would leave slurmctld unable to start, or slurm.conf with an error for every user."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .._model.declared import Declared
from .._model.errors import InvalidPolicy, Problem
from .._model.objects import PARTITION, Key, State, Values
from .._model.record import Entries, Entry
from .._model.releases import RECONFIGURE_RESTARTS
from .._model.values import items
from .._model.view import DYNAMIC_NODES, View
from .._slurm.conf.edit import ConfEdit
from .._slurm.conf.faults import Fault, WholeConf, changed_nodes, plugin_faults, qos_faults, undefined_nodes


def refuse(faults: Iterable[Fault], declared: Declared) -> None:
    """Each at the first of its fields that the inventory names."""
    problems = []
    for fault in faults:
        paths = [declared.path(key, field) for key, field in fault.fields]
        problems.append(Problem(next(filter(None, paths), ()), fault.message))
    if problems:
        raise InvalidPolicy(problems)


def new_faults(edit: ConfEdit, objects: State, view: View) -> list[Fault]:
    """For a run that does not have slurmctld load its files: those that the run would leave for the next start."""
    version = view.facts.version
    faults = set(qos_faults(WholeConf.of(edit.result), objects, version))
    if faults:
        faults -= set(qos_faults(WholeConf.of(ConfEdit(edit.conf).result), view.live.objects, version))
    return sorted(faults)


def load_faults(edit: ConfEdit, objects: State, view: View, restart: bool) -> Iterator[Fault]:
    """All that is known to stop slurmctld as it loads the edited files, by a reconfigure or by a restart."""
    facts, conf = view.facts, WholeConf.of(edit.result)
    yield from qos_faults(conf, objects, facts.version)
    yield from plugin_faults(conf, facts, view.host)
    if facts.has_unloaded_edits:
        yield from undefined_nodes(conf, view.ask(DYNAMIC_NODES))
        if not RECONFIGURE_RESTARTS.holds_on(facts.version) and not restart:
            yield from changed_nodes(conf, view.ask(DYNAMIC_NODES), view.partitions, facts)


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
