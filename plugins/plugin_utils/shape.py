"""Checking data against the JSON Schema, in words that say what to do."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from ..module_utils._kinds.registry import SPELLINGS
from ..module_utils._model.errors import Path, PolicyError, Problem, nearest, suggestion
from ..module_utils._time.options import TEMPORARY
from .schema import Schema

try:
    import jsonschema
except ImportError:
    HAS_JSONSCHEMA = False
else:
    HAS_JSONSCHEMA = True

_WANTED_TYPES = {
    "object": "a map",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}
_NOT_IN_AN_ENTRY = {
    "state": "A removal loses usage, so a temporary entry has none. To stop jobs for a while, set grp_submit_jobs: 0.",
    "renamed_from": "A rename belongs in the ordinary policy.",
}
_FOUND_TYPES = {dict: "a map", list: "a list", type(None): "empty"}


def check_shape(data: dict[str, Any], name: str, schema: Schema, earlier: Sequence[Problem] = ()) -> list[Problem]:
    """Check `data[name]`. What is wrong is taken out, so that the rest can be checked further.

    `earlier` has the problems for which values were left out before. Those whose key is known are returned too.
    """
    if not HAS_JSONSCHEMA:
        raise PolicyError(
            f"The control node lacks jsonschema. Run: {shlex.quote(sys.executable)} -m pip install jsonschema"
        )
    stand_ins = {problem.path for problem in earlier if _put_stand_in(data, problem.path)}
    problems: list[Problem] = []
    for error in jsonschema.Draft7Validator(schema).iter_errors(data[name]):
        path = (name, *error.absolute_path)
        if error.validator == "additionalProperties":
            problems += _unknown_keys(error.instance, error.schema["properties"], path)
        elif path not in stand_ins:
            problems.append(Problem(path, _explanation(error)))
    wrong = {problem.path for problem in problems}
    # Backwards, so that taking one value out leaves the paths of the others true.
    for path in sorted(wrong | stand_ins, key=_sortable, reverse=True):
        _take_out(data, path, schema)
    return [*(problem for problem in earlier if problem.path not in wrong & stand_ins), *problems]


def _put_stand_in(data: Any, path: Path) -> bool:
    """For a map's value that was left out, so that its key is checked, and not missed."""
    try:
        for part in path[:-1]:
            data = data[part]
    except (LookupError, TypeError):
        return False
    if not isinstance(data, dict) or path[-1] in data:
        return False
    data[path[-1]] = None
    return True


def _sortable(path: Path) -> list[tuple[bool, str | int]]:
    """A key and an index cannot be compared with each other."""
    return [(isinstance(part, int), part) for part in path]


def _unknown_keys(keys: Iterable[str], known: Schema, path: Path) -> Iterator[Problem]:
    # A field, which the schema leaves to the parser, may be spelled in any letter case.
    fields = {name.lower() for name, schema in known.items() if schema is True}
    for key in keys:
        if key not in known and key.lower() not in fields:
            near = [_own_spelling(name, fields) for name in nearest(key, known)]
            hint = f"Did you mean {near[0]}?" if near else "See the reference for the keys that are allowed here."
            if str(path[0]).startswith(TEMPORARY.name):
                hint = _NOT_IN_AN_ENTRY.get(key, hint)
            yield Problem((*path, key), f"unknown key. {hint}")


def _own_spelling(name: str, fields: Collection[str]) -> str:
    """`fields` has all spellings that are allowed in the same place, and so shows the kind of object."""
    for spellings in SPELLINGS.values():
        if name.lower() in spellings and all(spelling in spellings for spelling in fields):
            return spellings[name.lower()].name
    return name


def _explanation(error: Any) -> str:
    """One of jsonschema's errors, in our words."""
    keyword, rule, value = error.validator, error.validator_value, error.instance
    if keyword == "type":
        message = _wrong_type(value, [rule] if isinstance(rule, str) else rule)
    elif keyword == "enum":
        message = f"{value!r} is not one of {', '.join(rule)}.{suggestion(str(value), rule)}"
    elif keyword == "required":
        missing = [key for key in rule if key not in value]
        message = f"this lacks {' and '.join(missing)}. Add that."
    elif keyword == "minimum":
        message = f"{value} is out of range. Give at least {rule}."
    elif keyword == "maximum":
        message = f"{value} is out of range. Give at most {rule}."
    elif keyword in ("minLength", "minItems"):
        message = "this is empty. Give it a value, or leave it out."
    elif keyword == "pattern":  # only paths have one
        message = f"{value!r} must be an absolute path."
    else:
        message = f"{error.message}."
    return message


def _wrong_type(value: object, types: Collection[str]) -> str:
    found = _FOUND_TYPES.get(type(value), repr(value))
    wanted = " or ".join(_WANTED_TYPES[name] for name in types if name in _WANTED_TYPES)
    message = f"this is {found}, but must be {wanted}."
    if value is None:
        return f"{message} Give it a value, or leave it out."
    if "string" in types and isinstance(value, (bool, int, float)):
        return f"{message} Put it in quotes."
    return message


def _take_out(data: Any, path: Path, schema: Schema) -> None:
    """Remove the value at `path`, or put None in place of the section's member that holds it."""
    # An entry of a list, such as a probe, keeps its place, so that the later ones keep their numbers.
    is_in_entry = schema.get("items", {}).get("type") == "object" and len(path) > 1
    # An object stays declared, so that what names it is not reported too.
    is_object = isinstance(schema.get("additionalProperties"), dict) and len(path) == 2
    # One whose keys cannot be left out goes whole.
    is_object = is_object or (len(path) > 2 and "required" in (schema.get("additionalProperties") or {}))
    if is_in_entry or is_object:
        name, member = path[:2]
        data[name][member] = None
        return
    for part in path[:-1]:
        data = data[part]
    del data[path[-1]]
