"""Refusing beforehand what would leave slurmctld unable to start, or slurm.conf with an error for every user."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .._kinds.partition import RIVALS, SETTINGS
from .._kinds.registry import FIELDS
from .._model.declared import Declared
from .._model.errors import InvalidPolicy, Problem
from .._model.objects import PARTITION, Key, State, Values
from .._model.record import Entries, Entry
from .._model.releases import RECONFIGURE_RESTARTS
from .._model.values import items
from .._model.view import DYNAMIC_NODES, View
from .._slurm.conf.edit import ConfEdit
from .._slurm.conf.faults import Fault, WholeConf, changed_nodes, plugin_faults, qos_faults, undefined_nodes
from .._slurm.conf.partition_line import CLEARING, PartitionLine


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


def unsettable(patches: State) -> Iterator[Fault]:
    """Under ReconfigFlags=KeepPartInfo, a setting must be set live too, and a revert must be able to clear it."""
    for key, patch in patches.items():
        for name in patch:
            if key.kind == PARTITION and name in SETTINGS and name not in CLEARING:
                yield Fault(
                    f"under ReconfigFlags=KeepPartInfo, slurmctld keeps the {SETTINGS[name].key} that it has, and "
                    "scontrol could not take a new one back. Leave this out, or take that flag out of slurm.conf.",
                    ((key, name),),
                )


def _ignored(values: Values, winner: str, has_key: bool) -> set[str]:
    """The members of the key that loses. Slurm complains of an empty one too, which the empty name stands for."""
    lost = values.get(RIVALS[winner], "")
    return {"", *items(lost)} if values.get(winner) and (has_key or lost) else set()


def ignored_keys(edit: ConfEdit, entries: Entries) -> Iterator[Fault]:
    """Such as a DenyQos beside an AllowQos. What a line has now, or had when it was found, is not held against it."""
    for name, text in edit.texts.items():
        line, key = edit.conf.partitions[name], Key(PARTITION, name)
        new, claims = line._replace(text=text), entries.get(key, Entry()).claims
        found = {**line.values, **{field: claim.found for field, claim in claims.items()}}
        for winner, loser in RIVALS.items():
            setting = FIELDS[PARTITION][loser].key.lower()
            before = _ignored(line.values, winner, setting in line.settings) | _ignored(found, winner, False)
            if not _ignored(new.values, winner, setting in new.settings) <= before:
                yield Fault(f"{key} {_about_both(new, winner, loser)}", ((key, loser), (key, winner)))


def _about_both(line: PartitionLine, winner: str, loser: str) -> str:
    first, second = FIELDS[PARTITION][winner].key, FIELDS[PARTITION][loser].key
    kept, lost = line.values[winner], line.values.get(loser, "")
    rest = ", ".join(member for member in items(kept) if member not in items(lost))
    if second.lower() in line.defaults:
        cure = f"Move {second}= from the PartitionName=DEFAULT line to the partitions that need it."
    elif rest and winner.startswith("allow_"):
        cure = f"Write `{winner}: [{rest}]` with `{loser}: unset`, or `{winner}: unset` with your {loser}."
    else:
        cure = f"Write `unset` for one of {winner} and {loser}."
    return (
        f"would have both {first}={kept} and {second}={lost}. Slurm would ignore {second}, and print an error at "
        f"every user's every command. {cure}"
    )
