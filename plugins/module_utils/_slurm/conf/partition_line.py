"""A partition's line in slurm.conf. An edit changes the keys that it is about, and no other byte."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..._kinds.registry import FIELDS
from ..._model.cluster import Shown
from ..._model.errors import SlurmError
from ..._model.objects import PARTITION, Key, State, Values, overlaid
from ..._model.serial import serializable
from .syntax import Line, word_for

_UNSET = ("N/A", "(null)")
_FIELDS = {field.key.lower(): field for field in FIELDS[PARTITION].values()}
# How an own value overrides what PartitionName=DEFAULT gives. Slurm has no way to say "no partition QOS".
_OVERRIDES = {"allow_qos": "ALL", "deny_qos": '""'}


def managed(settings: Mapping[str, str]) -> Values:
    """Of settings whose keys are in lower case."""
    return overlaid({field.name: field.type.read(settings.get(key, "")) for key, field in _FIELDS.items()}, {})


def running_state(partitions: Mapping[str, Shown]) -> State:
    """The managed values of the partitions that slurmctld shows."""
    return {
        Key(PARTITION, name): managed({key.lower(): text for key, text in shown.items() if text not in _UNSET})
        for name, shown in partitions.items()
    }


def edited(text: str, defaults: Mapping[str, str], wanted: Values) -> str:
    """A partition's line with the wanted values. A key whose value is right by meaning is left as it is spelled."""
    inherited = managed(defaults)
    for field in _FIELDS.values():
        line, value = Line.of(text), wanted.get(field.name, "")
        if managed({**defaults, **line.settings()}).get(field.name, "") == value:
            continue
        pairs = line.pairs()
        own = [pair for pair in pairs if pair.key == field.key.lower()]
        if value == inherited.get(field.name, ""):
            for pair in reversed(own):
                text = text[: pair.start].rstrip(" \t") + text[pair.end :]
            continue
        if not value and field.name not in _OVERRIDES:
            raise SlurmError(
                f"partition {pairs[0].value} gets its QOS from PartitionName=DEFAULT, and slurm.conf has no way to "
                "undo that for one partition. Move QOS= from the DEFAULT line to the partitions that need it."
            )
        word = word_for(value) if value else _OVERRIDES[field.name]
        if own:
            text = text[: own[-1].value_start] + word + text[own[-1].end :]
        else:
            text = f"{text[: pairs[-1].end]} {field.key}={word}{text[pairs[-1].end :]}"
    return text


@serializable
class PartitionLine(NamedTuple):
    path: str
    position: int  # among the file's logical lines
    text: str
    defaults: Mapping[str, str]  # from the PartitionName=DEFAULT lines before it

    @property
    def settings(self) -> dict[str, str]:
        return {**self.defaults, **Line.of(self.text).settings()}

    @property
    def values(self) -> Values:
        return managed(self.settings)
