"""A partition's line in slurm.conf. An edit changes the keys that it is about, and no other byte."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..._kinds.partition import visible
from ..._kinds.registry import FIELDS
from ..._model.cluster import Facts, Shown
from ..._model.errors import SlurmError
from ..._model.fields import Field
from ..._model.objects import PARTITION, Key, State, Values, overlaid
from ..._model.serial import serializable
from ..._model.values import items
from .syntax import Line, with_key, without_keys

_UNSET = ("N/A", "(null)")
_FIELDS = {field.key.lower(): field for field in FIELDS[PARTITION].values()}
_NOT_INHERITED = ("disablerootjobs", "exclusiveuser", "exclusivetopo")
# Without a value of its own, a partition shows the cluster's.
_OF_CLUSTER = ("preempt_mode", "disable_root_jobs")
# The words that empty a field, against PartitionName=DEFAULT or in the running slurmctld. For others, Slurm has none.
CLEARING = {
    **dict.fromkeys(("allow_qos", "allow_accounts", "allow_groups"), "ALL"),
    **dict.fromkeys(("deny_qos", "deny_accounts", "tres_billing_weights"), ""),
    **dict.fromkeys(("max_time", "max_nodes", "max_cpus_per_node", "max_cpus_per_socket"), "UNLIMITED"),
    **dict.fromkeys(("root_only", "req_resv", "hidden", "default", "exclusive_user", "lln", "over_subscribe"), "NO"),
    **dict.fromkeys(("min_nodes", "grace_time"), "0"),
    **dict.fromkeys(("priority_tier", "priority_job_factor"), "1"),
}


def managed(settings: Mapping[str, str]) -> Values:
    """Of settings whose keys are in lower case."""
    given = _with_other_spellings(settings)
    return overlaid({}, {field.name: field.type.read(given[key]) for key, field in _FIELDS.items() if key in given})


def _with_other_spellings(settings: Mapping[str, str]) -> dict[str, str]:
    """Older and newer keys that say the same, in the order in which Slurm lets one override the other."""
    given = dict(settings)
    if given.get("exclusivetopo", "").upper() == "YES":
        given.setdefault("shared", "exclusive")
    given.setdefault("oversubscribe", given.get("shared", ""))
    if "priority" in given:
        given["prioritytier"] = given["priorityjobfactor"] = given["priority"]
    if exclusive := given.get("exclusive", "").upper():
        given["exclusiveuser"] = "yes" if exclusive == "USER" else "no"
        if exclusive in ("NODE", "TOPO"):
            given["oversubscribe"] = "exclusive"
        elif exclusive != "USER" and given["oversubscribe"].upper() == "EXCLUSIVE":
            given["oversubscribe"] = "no"
    for key, __, value in (pair.partition("=") for pair in items(given.get("jobdefaults", ""))):
        given[key.lower()] = value
    return given


def running_state(partitions: Mapping[str, Shown], in_file: State, facts: Facts) -> State:
    """The managed values of the partitions that slurmctld shows. `in_file` tells an own value from the cluster's."""
    keys = [FIELDS[PARTITION][name].key.lower() for name in _OF_CLUSTER]
    of_cluster = managed({"disablerootjobs": "no", **{key: facts.config[key] for key in keys if key in facts.config}})
    state = {}
    for name, shown in partitions.items():
        key = Key(PARTITION, name)
        values = visible(managed({setting.lower(): text for setting, text in shown.items() if text not in _UNSET}))
        for field, value in of_cluster.items():
            if values.get(field) == value and field not in in_file.get(key, {}):
                del values[field]
        state[key] = values
    return state


def _settings(text: str, defaults: Mapping[str, str]) -> dict[str, str]:
    inherited = {key: value for key, value in defaults.items() if key not in _NOT_INHERITED}
    return {**inherited, **Line.of(text).settings()}


def edited(text: str, defaults: Mapping[str, str], wanted: Values, only: Collection[str] | None = None) -> str:
    """A partition's line with the wanted values. A key whose value is right by meaning is left as it is spelled."""
    values = managed(_settings(text, defaults))
    for field in _FIELDS.values():
        value = wanted.get(field.name, "")
        if (only is None or field.name in only) and values.get(field.name, "") != value:
            text = _with_value(text, defaults, field, value)
            values = managed(_settings(text, defaults))
    return text


def _with_value(text: str, defaults: Mapping[str, str], field: Field, value: str) -> str:
    if field.name.startswith("priority_"):
        text = _without_old_priority(text)
    attempts = [without_keys(text, [field.key])]
    if value or field.name in CLEARING:
        attempts.append(with_key(text, field.key, field.type.write(value, "") if value else CLEARING[field.name]))
    for attempt in attempts:
        if managed(_settings(attempt, defaults)).get(field.name, "") == value:
            return attempt
    name, settings = Line.of(text).pairs()[0].value, _settings(text, defaults)
    if len(attempts) == 1:
        raise SlurmError(
            f"partition {name} gets its {field.key} from PartitionName=DEFAULT, and slurm.conf has no way to undo "
            f"that for one partition. Move {field.key}= from the DEFAULT line to the partitions that need it."
        )
    other = "Priority" if field.name.startswith("priority_") else "Exclusive"
    raise SlurmError(
        f"partition {name} has {other}={settings.get(other.lower())} in slurm.conf, which overrides {field.key}. "
        f"Write that with {field.key}= there, on its own line or on that of PartitionName=DEFAULT."
    )


def _without_old_priority(text: str) -> str:
    """Priority sets two fields at once, and overrides their own keys."""
    both = Line.of(text).settings().get("priority")
    if both is None:
        return text
    return with_key(with_key(without_keys(text, ["Priority"]), "PriorityTier", both), "PriorityJobFactor", both)


@serializable
class PartitionLine(NamedTuple):
    path: str
    position: int  # among the file's logical lines
    text: str
    defaults: Mapping[str, str]  # from the PartitionName=DEFAULT lines before it

    @property
    def settings(self) -> dict[str, str]:
        return _settings(self.text, self.defaults)

    @property
    def values(self) -> Values:
        return managed(self.settings)
