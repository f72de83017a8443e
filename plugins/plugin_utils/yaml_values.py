"""Turning Ansible's values into plain JSON data, and catching what YAML read in another way than it was meant."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

from ..module_utils._inventory.export import looks_like_template
from ..module_utils._kinds.registry import SPELLINGS
from ..module_utils._model.errors import BadValue, Path, Problem
from ..module_utils._model.values import Duration, clock
from .size import check_size
from .source import Source

LEFT_OUT = object()

_HOUR, _QUARTER_HOUR = 3600, 900
_MOMENTS = ("at", "start", "ledger_closed_before", "propose_since", "propose_until")
_DURATIONS = {
    "time": Duration(),
    **{
        spelling: field.type
        for fields in SPELLINGS.values()
        for spelling, field in fields.items()
        if isinstance(field.type, Duration)
    },
}


class Simplifier:
    """What is wrong is left out of the data, and listed in `problems`."""

    def __init__(self, variables: Mapping[str, Any], render: Callable[[Any], Any] | None) -> None:
        """`render` gives a template's value, or LEFT_OUT for `omit`, or raises BadValue."""
        self._variables = variables
        self._render = render
        self.problems: list[Problem] = []
        self.doubts: list[Problem] = []  # times that are taken as typed, though YAML may have changed them

    def plain(self, value: Any, path: Path, source: Source, rendered: bool = False) -> Any:
        try:
            if isinstance(value, str) and not rendered and self._render and looks_like_template(value):
                value, rendered = self._render(value), True
                check_size(value)
            elif len(path) == 1:
                check_size(value)
            if rendered or not self._render:
                source = source.followed(self._variables)
            return self._converted(value, path, source, rendered)
        except BadValue as error:
            self.problems.append(Problem(path, str(error)))
            return LEFT_OUT

    def _converted(self, value: Any, path: Path, source: Source, rendered: bool) -> Any:
        if isinstance(value, str):
            return str.__str__(value)  # without Ansible's subclass
        if value is None or value is LEFT_OUT or isinstance(value, bool):
            return value
        if isinstance(value, (int, float)):
            number = _number(value, path, source)
            self._check_time(number, path, source)
            return number
        if isinstance(value, Mapping):
            return self._mapping(value, path, source, rendered)
        if "Encrypted" in type(value).__name__:
            return self._converted(str(value), path, source, True)
        if isinstance(value, Sequence) and not isinstance(value, bytes):
            members = (self.plain(item, (*path, at), source.child(at), rendered) for at, item in enumerate(value))
            return [member for member in members if member is not LEFT_OUT]
        if isinstance(value, date) and path[-1] in _MOMENTS:
            return value.isoformat()
        kind = "a date" if isinstance(value, date) else f"a {type(value).__name__}"
        raise BadValue(f"YAML read {source.typed or value} as {kind}. Put it in quotes.")

    def _check_time(self, value: float, path: Path, source: Source) -> None:
        """YAML reads an unquoted 12:00:00 as 43200. Without the line, as in AWX, only the number hints at that."""
        duration = _DURATIONS.get(str(path[-1]).lower())
        # YAML's number is the time in seconds, so a field that counts seconds gets the same either way.
        if duration is None or duration.bare == 1 or not isinstance(value, int) or value < 60:
            return
        if source.typed and source.typed.replace("_", "") == str(value):
            return
        if value >= _HOUR and value % _QUARTER_HOUR == 0:
            raise BadValue(
                f"{value} is how YAML reads an unquoted {clock(value)}, but Slurm reads it as {value} minutes. "
                f'Put in quotes the one that you mean: "{clock(value)}" or "{value}".'
            )
        message = (
            f"{value} is taken as {value} minutes, but it is also how YAML reads an unquoted "
            f'{clock(value).removeprefix("00:").removeprefix("0")}. To be sure, put it in quotes: "{value}".'
        )
        self.doubts.append(Problem(path, message))

    def _mapping(self, value: Mapping[Any, Any], path: Path, source: Source, rendered: bool) -> dict[str, Any]:
        for key, line in source.repeated_keys():
            self.problems.append(
                Problem((*path, key), f"this key is on line {line} too, and YAML drops that one. Merge the two.")
            )
        result = {}
        for key, member in value.items():
            if not isinstance(key, str):
                message = f"YAML read this name as {key}, not as text. Put it in quotes."
                self.problems.append(Problem((*path, source.typed_key(key)), message))
                continue
            name = self._converted(key, path, source, True)
            simple = self.plain(member, (*path, name), source.child(name), rendered)
            if simple is not LEFT_OUT:
                result[name] = simple
        return result


def _number(value: float, path: Path, source: Source) -> float:
    typed = source.typed
    if typed and ":" in typed:
        raise BadValue(f'YAML read {typed} as the number {value}. Quote it: "{typed}".')
    if typed and re.fullmatch(r"[-+]?0[0-9_]+", typed) and int(typed.replace("_", "")) != value:
        raise BadValue(f"YAML read {typed} as the octal number {value}. Remove the leading zero, or put it in quotes.")
    if typed and path[-1] in ("id", "job") and typed != str(value):
        raise BadValue(f'YAML read {typed} as the number {value}. Quote it: "{typed}".')
    if not math.isfinite(value):
        raise BadValue(f"{value} is not a number that Slurm can store. For no limit, write `unset`.")
    return int(value) if isinstance(value, int) else float(value)
