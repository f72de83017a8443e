"""What an action plugin prints while its task is still at work."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.utils.display import Display

from .printed_plan import printed_plan


class BriefCallback:
    """What the callback `brief` tells the action plugins. Each task's process is forked from the callback's."""

    is_in_use = False
    last_heading = ""  # the first line of the plan that it printed last


def show_progress(result: dict[str, Any], percent: int, rest: str) -> None:
    """A callback sees a result only when the task ends. So for `brief`, the plan is printed here, before the work."""
    if BriefCallback.is_in_use and "printed_early" not in result:
        result["printed_early"] = _print_plan(result, rest)
    Display().display(f"{result['cluster']}: {result['summary']}: {percent}% done")


def _print_plan(result: Mapping[str, Any], rest: str) -> list[str]:
    lines = printed_plan(result, rest)
    if lines[0] == BriefCallback.last_heading:
        return []
    Display().display("\n".join(lines))
    return lines
