"""The result of a task that has failed. Ansible prints all of it, and from ansible-core 2.19 on its `msg` twice."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .terminal import abridged, first_lines, wrapped

_MOST_RETURNED = 20
_MOST_LINES = 30
_MOST_CHARACTERS = 1200
_PACKED = ("hosts", "packed_forecast", "packed_replay")
# `printed_error`, `printed_plan` and the warnings say what people need of these, and plan.json has them.
_DETAILS = (
    *("changes", "commands", "drift", "effects", "errors", "files", "impact", "ledger", "not_checked", "notices"),
    *("probes", "refusals", "upcoming", "allocations", "left_undone", *_PACKED),
)


def for_programs(result: Mapping[str, Any]) -> dict[str, Any]:
    """Every documented value, for a task that reads its result. Only the two longest lists become counts."""
    kept = {name: value for name, value in result.items() if name not in _PACKED}
    for name in ("changes", "commands"):
        if len(kept.get(name, ())) > _MOST_RETURNED:
            kept[f"{name}_left_out"] = len(kept.pop(name))
    if "changes_left_out" in kept:
        kept.pop("effects", None)
    return kept


def for_people(result: Mapping[str, Any]) -> dict[str, Any]:
    """The message once, as the lines of `printed_error`."""
    # From ansible-core 2.19 on, `exception` holds a copy of the module's message.
    kept = {name: value for name, value in result.items() if name not in (*_DETAILS, "exception")}
    return {
        **kept,
        "msg": f"{_headline(result)} See printed_error.",
        "printed_error": wrapped(error_lines(result)),
        "_ansible_verbose_always": True,  # Ansible then gives each item of a list its own line
    }


def error_lines(result: Mapping[str, Any]) -> list[str]:
    """The lines of the message, with long lists cut."""
    heading, *lines = [abridged(line, _MOST_CHARACTERS) for line in str(result["msg"]).split("\n")]
    if result.get("errors"):
        lines = first_lines(lines, _MOST_LINES, "errors")
    elif "drift" not in result and "left_undone" not in result:  # whose lists are cut one by one
        # The last line says in which state the run has left the cluster, or what to do.
        lines = [*first_lines(lines[:-1], _MOST_LINES, "lines"), *lines[-1:]]
    return [heading, *lines]


def _headline(result: Mapping[str, Any]) -> str:
    if result.get("errors"):
        return "The policy is not valid."
    if "left_undone" in result:
        return "More differs than is due."
    if "drift" in result:
        return "The cluster has drifted."
    if result.get("refusals"):
        return "A guard has stopped the run."
    return "The run failed."
