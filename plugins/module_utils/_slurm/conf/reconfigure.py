"""A reconfigure: what it needs, what slurmctld must show afterwards, and what else it does besides loading the edit."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from ..._kinds.partition import QOS_RULES, RIVALS, visible
from ..._kinds.registry import FIELDS
from ..._model.cluster import Facts, Shown
from ..._model.command import Command
from ..._model.errors import listed
from ..._model.generated import is_generated_qos
from ..._model.objects import PARTITION, QOS, Key, State, Values
from ..._model.releases import RECONFIGURE_RESTARTS
from ..._model.steps import Expected
from .parsed import Conf
from .partition_line import CLEARING, PartitionLine, running_state

RECONFIGURE = Command(["scontrol", "reconfigure"])


def needed_qos(target: State, facts: Facts) -> list[str]:
    """Those that slurmctld must know beforehand. From 23.11 on, a reconfigure asks slurmdbd anew."""
    named = {values.get("qos", "") for key, values in target.items() if key.kind == PARTITION}
    names = [key.name for key in target if key.kind == QOS and (key.name in named or is_generated_qos(key.name))]
    return names if not RECONFIGURE_RESTARTS.holds_on(facts.version) else []


def live_updates(name: str, values: Values) -> Iterator[Command]:
    """Under ReconfigFlags=KeepPartInfo, the running values beat the file, so they are set too.

    `values` are those of `to_be_shown`.
    """
    words = []
    for field in (FIELDS[PARTITION][name] for name in values):
        value = values[field.name]
        # A live ALL would hide the list of those that are denied.
        empty = "" if field.name in QOS_RULES or field.name in RIVALS else CLEARING[field.name]
        words.append(f"{field.key}={field.type.write(value, '') if value else empty}")
    yield Command(["scontrol", "update", f"PartitionName={name}", *words])


def to_be_shown(values: Values, patch: Values) -> Values:
    """What slurmctld must show of a partition that gets a patch. The site's own settings are not judged."""
    shown = visible(values)
    rivals = [name for pair in RIVALS.items() if not patch.keys().isdisjoint(pair) for name in pair]
    return {name: shown.get(name, "") for name in FIELDS[PARTITION] if name in (*QOS_RULES, *patch, *rivals)}


def mismatches(running: State, expected: Expected) -> list[str]:
    found = []
    for key, values in expected.items():
        if values is None and key in running:
            found.append(f"{key} is still there")
        for name, wanted in (values or {}).items():
            has, setting = running.get(key, {}).get(name, ""), FIELDS[key.kind][name].key
            if has != wanted:
                found.append(f"{key} has {setting}={has}, not {setting}={wanted}")
    return found


def side_effects(conf: Conf, running: Mapping[str, Shown], planned: State, facts: Facts) -> Iterator[str]:
    """`planned` has the partition fields that the plan lists anyway."""
    if facts.has_unloaded_edits:
        yield f"{conf.path} has edits that slurmctld has not loaded. The reconfigure loads those too."
    flags = facts.words("ReconfigFlags")
    keeps_settings, keeps_state = "keeppartinfo" in flags, "keeppartstate" in flags
    state = running_state(running, conf.state(), facts)
    lost = []
    for name, shown in running.items():
        key, line = Key(PARTITION, name), conf.partitions.get(name)
        if name in conf.generated or is_generated_qos(shown.get("QoS", "")):
            continue
        if line is None:
            if not keeps_settings and not keeps_state:
                lost.append(f"the whole of partition {name}")
            continue
        if not keeps_settings or key in planned:
            fields = (QOS_RULES if keeps_settings else FIELDS[PARTITION]).keys() - planned.get(key, {}).keys()
            lost += [f"{setting} on {name}" for setting in _lost_fields(line, state[key], fields)]
        is_opened_or_closed = line.settings.get("state", "UP").upper() != shown.get("State")
        if is_opened_or_closed and not keeps_settings and not keeps_state:
            lost.append(f"State={shown.get('State')} on {name}")
    if lost:
        yield f"The reconfigure drops what slurmctld has and slurm.conf does not: {listed(lost, 20)}."


def _lost_fields(line: PartitionLine, running: Values, names: Collection[str]) -> Iterator[str]:
    in_file = visible(line.values)
    for name, field in FIELDS[PARTITION].items():
        if name in names and running.get(name) != in_file.get(name):
            yield f"{field.key}={running.get(name, '')}"
