"""How a feature describes its inventory variable. The schema, the module's options and the reference follow from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._model.errors import Problem
from .._model.settings import MODULE_TYPES

Schema = Mapping[str, Any]  # of JSON Schema
# Renders the Jinja file at a path on the control node with these variables. Raises BadValue, whose message ends with
# the third argument if the template is at fault.
Render = Callable[[str, Mapping[str, object], str], str]
# Completes one host's value on the control node, given the cluster's name. Gives it, and what is wrong with it.
ForHost = Callable[[Mapping[str, Any], str, Render], tuple[Mapping[str, Any], Sequence[Problem]]]

TEXT: Schema = {"type": "string", "minLength": 1}
FLAG: Schema = {"type": "boolean"}


@dataclass(frozen=True)
class Variable:
    name: str  # without the prefix
    title: str
    page: str  # in docs/, without .md
    description: str
    options: Mapping[str, Schema]
    required: Sequence[str]
    is_list: bool = False  # of entries, each with these options
    for_host: ForHost | None = None  # for a variable that can differ by host, and so needs the role
    warnings: Mapping[str, str] = field(default_factory=dict)  # the names of its Notices, and what each is about

    @property
    def section(self) -> str:
        """Under which the module gets it. If it can differ by host, that is a list of `hosts` and their `settings`."""
        return f"{self.name}_groups" if self.for_host else self.name

    def with_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        defaults = {name: option["default"] for name, option in self.options.items() if "default" in option}
        return {**defaults, **given}


def option(schema: Schema, doc: str, **default: Any) -> Schema:
    return {**schema, "description": doc, **default}


def count(least: int, most: int) -> Schema:
    return {"type": "integer", "minimum": least, "maximum": most}


def module_options(options: Mapping[str, Schema]) -> dict[str, dict[str, Any]]:
    """For a feature's own module."""
    found = {}
    for name, schema in options.items():
        told = {key: schema[key] for key in ("description", "default") if key in schema}
        found[name] = {**told, "type": MODULE_TYPES[schema["type"]]}
    return found
