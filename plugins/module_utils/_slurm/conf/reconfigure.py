"""A reconfigure: what it needs, what slurmctld must show afterwards, and what else it does besides loading the edit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from ..._kinds.registry import FIELDS
from ..._model.cluster import Facts, Shown, visible
from ..._model.command import Command
from ..._model.errors import BadValue, listed
from ..._model.generated import is_generated_qos
from ..._model.objects import PARTITION, QOS, Key, State, Values
from ..._model.releases import RECONFIGURE_RESTARTS
from ..._model.values import Duration, items, joined
from .parsed import Conf
from .partition_line import PartitionLine, running_state

RECONFIGURE = Command(["scontrol", "reconfigure"])


def _list(text: str) -> str:
    return joined(items(text.lower()))


def _time(text: str) -> str:
    try:
        return Duration().parse(text)
    except BadValue:
        return text


# The settings that admins change live and that can be compared as text: Slurm's default, and how to normalise them.
_COMPARED: dict[str, tuple[str, Callable[[str], str]]] = {
    "State": ("UP", str.upper),
    "MaxTime": ("UNLIMITED", _time),
    "AllowGroups": ("ALL", _list),
    "AllowAccounts": ("ALL", _list),
    "PriorityTier": ("", str),
}


def needed_qos(target: State, facts: Facts) -> list[str]:
    """Those that slurmctld must know beforehand. From 23.11 on, a reconfigure asks slurmdbd anew."""
    named = {values.get("qos", "") for key, values in target.items() if key.kind == PARTITION}
    names = [key.name for key in target if key.kind == QOS and (key.name in named or is_generated_qos(key.name))]
    return names if not RECONFIGURE_RESTARTS.holds_on(facts.version) else []


def live_updates(name: str, values: Values) -> Iterator[Command]:
    """Under ReconfigFlags=KeepPartInfo, the running values beat the file, so they are set too."""
    shown = visible(values)
    words = [f"{field.key}={shown.get(field.name, '')}" for field in FIELDS[PARTITION].values()]
    yield Command(["scontrol", "update", f"PartitionName={name}", *words])


def mismatches(running: State, expected: State) -> list[str]:
    found = []
    for key, values in expected.items():
        for name, field in FIELDS[PARTITION].items():
            has, wanted = running.get(key, {}).get(name, ""), visible(values).get(name, "")
            if has != wanted:
                found.append(f"{key} has {field.key}={has}, not {field.key}={wanted}")
    return found


def side_effects(conf: Conf, running: Mapping[str, Shown], planned: State, facts: Facts) -> Iterator[str]:
    """`planned` has the partition fields that the plan lists anyway."""
    if facts.has_unloaded_edits:
        yield f"{conf.path} has edits that slurmctld has not loaded. The reconfigure loads those too."
    flags = facts.words("ReconfigFlags")
    keeps_settings, keeps_state = "keeppartinfo" in flags, "keeppartstate" in flags
    state = running_state(running)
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
            lost += [f"{setting} on {name}" for setting in _lost_fields(line, state[key], planned.get(key, {}))]
        if not keeps_settings:
            lost += [f"{setting} on {name}" for setting in _lost_settings(line, shown, keeps_state)]
    if lost:
        yield f"The reconfigure drops what slurmctld has and slurm.conf does not: {listed(lost, 20)}."


def _lost_fields(line: PartitionLine, running: Values, planned: Values) -> Iterator[str]:
    for name, field in FIELDS[PARTITION].items():
        if name not in planned and running.get(name) != visible(line.values).get(name):
            yield f"{field.key}={running.get(name, '')}"


def _lost_settings(line: PartitionLine, shown: Shown, keeps_state: bool) -> Iterator[str]:
    for setting, (default, normal) in _COMPARED.items():
        in_file = line.settings.get(setting.lower(), default)
        if not in_file or setting not in shown or (setting == "State" and keeps_state):
            continue
        if normal(in_file) != normal(shown[setting]):
            yield f"{setting}={shown[setting]}"
