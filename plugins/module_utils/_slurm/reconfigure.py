"""What else a reconfigure would do, besides loading the edit that it is for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from .._kinds.registry import FIELDS
from .._model.cluster import Facts, visible
from .._model.errors import BadValue, SlurmError, listed
from .._model.generated import is_generated_qos
from .._model.objects import PARTITION, QOS, Key, State
from .._model.releases import RECONFIGURE_RESTARTS
from .._model.values import Duration, items, joined
from .conf.parsed import Conf
from .controller import read_preempt_modes, running_state
from .runner import Runner
from .waiting import attempts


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


def await_qos(runner: Runner, names: Sequence[str], timeout: int) -> None:
    for __ in attempts(timeout):
        unknown = sorted(set(names) - read_preempt_modes(runner).keys()) if names else []
        if not unknown:
            return
    raise SlurmError(
        f"slurmdbd has not told slurmctld of QOS {listed(unknown)} within {timeout} s, so a reconfigure would stop "
        "slurmctld. See that slurmdbd reaches the ControlHost and ControlPort that `sacctmgr show cluster` gives, "
        "or restart slurmctld."
    )


def side_effects(conf: Conf, running: Mapping[str, Mapping[str, str]], planned: State, facts: Facts) -> Iterator[str]:
    """`planned` has the partition fields that the plan lists anyway."""
    if facts.config.get("hash_val", "").startswith("Different"):
        yield f"{conf.path} has edits that slurmctld has not loaded. The reconfigure loads those too."
    flags = facts.words("ReconfigFlags")
    state = running_state(running)
    lost = []
    for name, settings in running.items():
        key, line = Key(PARTITION, name), conf.partitions.get(name)
        if name in conf.clones or is_generated_qos(settings.get("QoS", "")):
            continue
        if line is None:
            lost += [] if flags & {"keeppartinfo", "keeppartstate"} else [f"the whole of partition {name}"]
            continue
        if "keeppartinfo" not in flags or key in planned:
            lost += [
                f"{field.key}={state[key].get(field.name, '')} on {name}"
                for field in FIELDS[PARTITION].values()
                if field.name not in planned.get(key, {})
                and state[key].get(field.name) != visible(line.values).get(field.name)
            ]
        for setting, (default, normal) in _COMPARED.items() if "keeppartinfo" not in flags else ():
            in_file = line.settings.get(setting.lower(), default)
            kept = setting == "State" and "keeppartstate" in flags
            if in_file and setting in settings and normal(in_file) != normal(settings[setting]) and not kept:
                lost.append(f"{setting}={settings[setting]} on {name}")
    if lost:
        yield f"The reconfigure drops what slurmctld has and slurm.conf does not: {listed(lost, 20)}."
