"""Scratch quotas: each job gets a directory on the node's disk, with an XFS quota of the size that it asked for."""

from __future__ import annotations

from ..interface import Feature
from .plan import plan, question
from .programs.paths import SCRATCH_SETTINGS
from .settings import VARIABLE, parse

SCRATCH = Feature(VARIABLE, "scratch_quota", parse, plan, question, settings_file=SCRATCH_SETTINGS)
