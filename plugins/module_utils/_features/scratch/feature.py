"""Scratch quotas: each job gets a directory on the node's disk, with an XFS quota of the size that it asked for."""

from __future__ import annotations

from typing import Any

from ..feature import Feature
from .settings import VARIABLE, parse


def _planner() -> Any:
    from .plan import PLANNER

    return PLANNER


SCRATCH = Feature(VARIABLE, "scratch_quota", parse, _planner)
