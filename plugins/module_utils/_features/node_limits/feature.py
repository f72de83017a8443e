"""Node limits: a limit for each user on each node, through a generated partition and QOS for each node."""

from __future__ import annotations

from typing import Any

from ..feature import POLICY, Feature
from .settings import VARIABLE, parse


def _planner() -> Any:
    from .plan import PLANNER

    return PLANNER


NODE_LIMITS = Feature(VARIABLE, POLICY, parse, _planner)
