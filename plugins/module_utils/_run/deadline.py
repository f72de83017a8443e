"""A call can reach a slow host after its run has lost the lease. It must then write nothing."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

DEADLINE_OPTION = {"deadline": {"type": "float"}}


def unless_late(deadline: float | None, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """`deadline` is by this host's own clock."""
    if deadline is not None and time.time() > deadline:
        return {"changed": False, "late": True}
    return work()
