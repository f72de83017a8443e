"""Turning Ansible's values into plain JSON data, and catching what YAML read in another way than it was meant."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

from ..module_utils._kinds.registry import SPELLINGS
from ..module_utils._model.errors import BadValue, Path, Problem
from ..module_utils._model.names import looks_like_template
from ..module_utils._model.values import Duration, clock
from .printed_dates import with_dates_restored
from .size import check_size
from .source import Source

LEFT_OUT = object()  # in place of a value that is wrong, or that is Ansible's `omit`
Render = Callable[[Any], Any]  # gives a template's value, or LEFT_OUT for `omit`, or raises BadValue

_MINUTE, _QUARTER_HOUR, _HOUR = 60, 900, 3600
_KEYS_OF_DATES = {
    *(
        "at",
        "start",
        "from",
        "until",
        "as_of",
        "ledger_closed_before",
        "propose_since",
        "propose_until",
        "replay_since",
    ),
    *(spelling for fields in SPELLINGS.values() for spelling, field in fields.items() if field.type.is_date),
}


def _duration_types() -> dict[str, Duration]:
    """By each spelling of a field that holds a duration, and by `time`, as in a probe."""
    types = {"time": Duration()}
    for fields in SPELLINGS.values():
        for spelling, field in fields.items():
            if isinstance(field.type, Duration):
                types[spelling] = field.type
    return types


_DURATION_TYPES = _duration_types()


class JsonConverter:
    """Renders templates, and converts values to JSON data. What is wrong is left out, and listed in `problems`."""

    def __init__(self, variables: Mapping[str, Any], render: Render | None) -> None:
        """`render` is None for values that Ansible has rendered already, or that hold no templates."""
        self._variables = variables
        self._render = render
        self.problems: list[Problem] = []
        self.ambiguous_times: list[Problem] = []  # times that are taken as typed, though YAML may have changed them

    def convert(self, value: Any, path: Path, source: Source, rendered: bool = False) -> Any:
        """The value as JSON data, or LEFT_OUT. With `rendered`, it comes from a template and is not rendered again."""
        try:
            if isinstance(value, str) and not rendered and self._render and looks_like_template(value):
                value, rendered = self._render(value), True
                check_size(value)
            elif len(path) == 1:
                check_size(value)
            if rendered or not self._render:
                source = source.followed(self._variables)
                if isinstance(value, str):
                    value = with_dates_restored(value)
            return self._by_type(value, path, source, rendered)
        except BadValue as error:
            self.problems.append(Problem(path, str(error)))
            return LEFT_OUT

    def _by_type(self, value: Any, path: Path, source: Source, rendered: bool) -> Any:
        if isinstance(value, str):
            return _untagged(value)
        if value is None or value is LEFT_OUT or isinstance(value, bool):
            return value
        if isinstance(value, (int, float)):
            number = _number(value, path, source)
            self._check_time(number, path, source)
            return number
        if isinstance(value, Mapping):
            return self._mapping(value, path, source, rendered)
        if isinstance(value, Sequence) and not isinstance(value, bytes) and not _is_from_vault(value):
            return self._list(value, path, source, rendered)
        return _as_text(value, path, source)

    def _check_time(self, value: float, path: Path, source: Source) -> None:
        """YAML reads an unquoted 12:00:00 as 43200. Without the line, as in AWX, only the number hints at that."""
        duration = _DURATION_TYPES.get(str(path[-1]).lower())
        # YAML's number is the time in seconds, so a field that counts seconds gets the same either way.
        if duration is None or duration.bare == 1:
            return
        if not isinstance(value, int) or value < _MINUTE:
            return
        was_typed_as_number = source.typed and source.typed.replace("_", "") == str(value)
        if was_typed_as_number:
            return
        if value >= _HOUR and value % _QUARTER_HOUR == 0:
            raise BadValue(
                f"{value} is how YAML reads an unquoted {clock(value)}, but Slurm reads it as {value} minutes. "
                f'Put in quotes the one that you mean: "{clock(value)}" or "{value}".'
            )
        short_clock = clock(value).removeprefix("00:").removeprefix("0")
        message = (
            f"{value} is taken as {value} minutes, but it is also how YAML reads an unquoted {short_clock}. "
            f'To be sure, put it in quotes: "{value}".'
        )
        self.ambiguous_times.append(Problem(path, message))

    def _list(self, value: Sequence[Any], path: Path, source: Source, rendered: bool) -> list[Any]:
        result = []
        for index, member in enumerate(value):
            converted = self.convert(member, (*path, index), source.child(index), rendered)
            if converted is not LEFT_OUT:
                result.append(converted)
        return result

    def _mapping(self, value: Mapping[Any, Any], path: Path, source: Source, rendered: bool) -> dict[str, Any]:
        for key, line in source.repeated_keys():
            message = f"this key is on line {line} too, and YAML drops that one. Merge the two."
            self.problems.append(Problem((*path, key), message))
        result = {}
        for key, member in value.items():
            if not isinstance(key, str):
                message = f"YAML read this name as {key}, not as text. Put it in quotes."
                self.problems.append(Problem((*path, source.typed_key(key)), message))
                continue
            name = _untagged(key)
            converted = self.convert(member, (*path, name), source.child(name), rendered)
            if converted is not LEFT_OUT:
                result[name] = converted
        return result


def _untagged(text: str) -> str:
    """The text without Ansible's subclass of str, which str() can keep."""
    return str.__str__(text)


def _is_from_vault(value: object) -> bool:
    """The class of such a value differs between Ansible's releases, and can pass for a sequence."""
    return "Encrypted" in type(value).__name__


def _as_text(value: object, path: Path, source: Source) -> str:
    """For a value of a type that JSON lacks."""
    if _is_from_vault(value):
        return _untagged(str(value))
    if isinstance(value, date) and str(path[-1]).lower() in _KEYS_OF_DATES:
        return value.isoformat()
    kind = "a date" if isinstance(value, date) else f"a {type(value).__name__}"
    raise BadValue(f"YAML read {source.typed or value} as {kind}. Put it in quotes.")


def _number(value: float, path: Path, source: Source) -> float:
    """The number without Ansible's subclass, unless what was typed meant something else."""
    typed = source.typed
    if isinstance(value, int) and typed == str(value):
        return int(value)
    if typed and ":" in typed:
        raise BadValue(f'YAML read {typed} as the number {value}. Quote it: "{typed}".')
    if typed and re.fullmatch(r"[-+]?0[0-9_]+", typed) and int(typed.replace("_", "")) != value:
        raise BadValue(f"YAML read {typed} as the octal number {value}. Remove the leading zero, or put it in quotes.")
    if typed and path[-1] in ("id", "job", "explain_job") and typed != str(value):
        raise BadValue(f'YAML read {typed} as the number {value}. Quote it: "{typed}".')
    if not math.isfinite(value):
        raise BadValue(f"{value} is not a number that Slurm can store. For no limit, write `unset`.")
    return int(value) if isinstance(value, int) else float(value)
