"""The end of a run with due_only: it fails if anything else differs from the inventory, and names that."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .drift import left_undone

_HEADLINE = (
    "{} More differs from the inventory, and was left untouched. Review that, and apply it without due_only. "
    "Each arrow leads from what Slurm holds to what an apply would set."
)


def with_the_rest(result: Mapping[str, Any], rest: Mapping[str, Any], is_preview: bool) -> dict[str, Any]:
    """`rest` is a preview of the inventory as it is now, which may have failed."""
    done = "What is due would be applied." if is_preview else "What was due is applied."
    if "changes" not in rest:
        reasons = rest.get("errors") or str(rest.get("msg")).split("\n")
        lines = [f"{done} The inventory as it is now cannot be previewed:", *reasons]
    elif differences := left_undone(rest):
        lines = [_HEADLINE.format(done), *differences]
    else:
        return dict(result)
    return {**result, "failed": True, "msg": "\n".join(lines), "left_undone": [line.strip() for line in lines[1:]]}
