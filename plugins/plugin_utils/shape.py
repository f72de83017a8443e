"""Checking data against the JSON Schema, in words that say what to do."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator
from typing import Any

from ..module_utils._model.errors import Path, PolicyError, Problem, suggestion
from .schema import Schema

try:
    import jsonschema
except ImportError:
    HAS_JSONSCHEMA = False
else:
    HAS_JSONSCHEMA = True

_WORDS = {
    "object": "a map",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}
_FOUND = {dict: "a map", list: "a list", type(None): "empty"}


def check_shape(data: dict[str, Any], name: str, schema: Schema) -> list[Problem]:
    """Check `data[name]`. What is wrong is taken out, so that the rest can be checked further."""
    if not HAS_JSONSCHEMA:
        raise PolicyError(
            f"The control node lacks jsonschema. Run: {shlex.quote(sys.executable)} -m pip install jsonschema"
        )
    problems, faulty = [], set()
    for error in jsonschema.Draft7Validator(schema).iter_errors(data[name]):
        for problem in _explained(error, (name, *error.absolute_path)):
            problems.append(problem)
            faulty.add(problem.path)
    for path in sorted(faulty, key=lambda path: [(isinstance(part, int), part) for part in path], reverse=True):
        _prune(data, path, schema)
    return problems


def _explained(error: Any, path: Path) -> Iterator[Problem]:
    value, rule = error.instance, error.validator_value
    if error.validator == "additionalProperties":
        known = error.schema["properties"]
        # A field, which the schema leaves to the parser, may be spelled in any letter case.
        fields = {name.lower() for name, schema in known.items() if schema is True}
        for key in value:
            if key not in known and key.lower() not in fields:
                hint = suggestion(key, known) or " See the reference for the keys that are allowed here."
                yield Problem((*path, key), f"unknown key.{hint}")
    elif error.validator == "type":
        wanted = [_WORDS[name] for name in ([rule] if isinstance(rule, str) else rule) if name in _WORDS]
        todo = "Put it in quotes." if "text" in wanted and isinstance(value, (bool, int, float)) else ""
        todo = "Give it a value, or leave it out." if value is None else todo
        yield Problem(
            path, f"this is {_FOUND.get(type(value), repr(value))}, but must be {' or '.join(wanted)}. {todo}".strip()
        )
    elif error.validator == "enum":
        yield Problem(path, f"{value!r} is not one of {', '.join(rule)}.{suggestion(str(value), rule)}")
    elif error.validator == "required":
        yield Problem(path, f"this lacks {' and '.join(key for key in rule if key not in value)}. Add that.")
    elif error.validator in ("minimum", "maximum"):
        yield Problem(
            path, f"{value} is out of range. Give at {'least' if error.validator == 'minimum' else 'most'} {rule}."
        )
    elif error.validator in ("minLength", "minItems"):
        yield Problem(path, "this is empty. Give it a value, or leave it out.")
    elif error.validator == "pattern":
        yield Problem(path, f"{value!r} must be an absolute path.")
    else:
        yield Problem(path, f"{error.message}.")


def _prune(data: Any, path: Path, schema: Schema) -> None:
    # An object stays declared, so that what names it is not reported too. A probe keeps the others' numbers.
    is_probe = schema.get("items", {}).get("type") == "object" and len(path) > 1
    is_object = isinstance(schema.get("additionalProperties"), dict) and len(path) == 2
    if is_probe or is_object:
        data[path[0]][path[1]] = None
        return
    for part in path[:-1]:
        data = data[part]
    del data[path[-1]]
