"""Protected GPUs: each user's allowance is never preempted, and what they run beyond it gives way to others."""

from __future__ import annotations

from typing import Any

from ..feature import Feature
from .settings import VARIABLE, parse


def _planner() -> Any:
    from .plan import PLANNER

    return PLANNER


PROTECTED_GPUS = Feature(VARIABLE, "protected_gpus", parse, _planner)
