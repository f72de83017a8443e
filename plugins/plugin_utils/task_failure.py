"""Why any task has failed, from the result that a callback gets."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from .failures import error_lines

# The keys in which Ansible's own modules explain a failure.
_EXPLANATIONS = ("reason", "assertion", "rc", "stderr", "stdout", "module_stderr", "module_stdout")
_BOOKKEEPING = ("changed", "exception", "failed", "invocation", "warnings", "deprecations", "diff")


def failure_lines(result: Mapping[str, Any], is_ours: bool) -> list[str]:
    """`is_ours`: the task calls a module of this collection."""
    if "censored" in result:
        return ["The reason is hidden by no_log."]
    if is_ours and "printed_error" in result:
        return list(result["printed_error"])
    if is_ours and "msg" in result and "module_stderr" not in result:
        return error_lines(result)
    return _explanation(result).split("\n")


def item_failure_lines(item: Mapping[str, Any], label: Any, is_ours: bool) -> list[str]:
    """For one item of a loop."""
    heading = "An item:" if "censored" in item else f"Item {label}:"
    return [heading, *(f"  {line}" for line in failure_lines(item, is_ours))]


def _explanation(result: Mapping[str, Any]) -> str:
    parts = [_as_text(result["msg"])] if result.get("msg") else []
    parts += [f"{name}: {_as_text(result[name])}" for name in _EXPLANATIONS if result.get(name)]
    if result.get("failed_when_result"):
        parts.append(f"failed_when: {_as_text(result['failed_when_result'])}")
    if not parts:
        rest = {name: value for name, value in result.items() if name not in _BOOKKEEPING and name[:1] != "_"}
        parts.append(f"The task gave no message. It returned {_as_text(rest)}")
    return "\n".join(parts).replace("\r\n", "\n")


def _as_text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
