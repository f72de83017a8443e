"""The settings as options of the modules. The modules that run on every node import this, so it imports little."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .._kinds.registry import EXCLUSIVE_WORDS, IGNORE_WORDS
from .._model.settings import MODULE_TYPES, SETTINGS, Settings

Options = dict[str, dict[str, Any]]

ACCESS_SETTINGS = ("cluster", "state_dir", "bin_dir", "lock_timeout", "command_timeout")
BACKUP_SETTINGS = ("stop_command", "start_command", "restart_timeout", "bin_dir", "command_timeout")
LEDGER_SETTINGS = (
    *(*ACCESS_SETTINGS, *BACKUP_SETTINGS[:3]),
    *("owner", "allow_restart", "max_removals", "plan_id", "acknowledge", "due_only", "as_of"),
)
HOST_SETTINGS = ("bin_dir", "command_timeout")
INFO_SETTINGS = (*ACCESS_SETTINGS, "owner", "ignore")


def setting_schema(name: str) -> Mapping[str, Any]:
    schema: Mapping[str, Any] = SETTINGS[name]["schema"]
    if name == "exclusive":
        return {**schema, "items": {**schema["items"], "enum": EXCLUSIVE_WORDS}}
    if name == "ignore":
        globs = {"type": "array", "items": {"type": "string"}}
        return {**schema, "properties": dict.fromkeys(IGNORE_WORDS, globs), "additionalProperties": False}
    return schema


def setting_doc(name: str) -> str:
    doc: str = SETTINGS[name]["doc"]
    if name == "ignore":
        *others, last = IGNORE_WORDS
        return doc.format(words=f"{', '.join(others)} and {last}")
    return doc


def setting_options(names: Iterable[str]) -> Options:
    options = {}
    for name in names:
        schema, default = setting_schema(name), getattr(Settings(), name)
        option: dict[str, Any] = {"type": MODULE_TYPES[schema["type"]], "description": setting_doc(name)}
        if schema["type"] == "array":
            option["elements"] = "str"
        if "enum" in schema.get("items", {}):
            option["choices"] = schema["items"]["enum"]
        if "enum" in schema:
            option["choices"] = schema["enum"]
        if default is not None:
            option["default"] = default
        options[name] = option
    return options
