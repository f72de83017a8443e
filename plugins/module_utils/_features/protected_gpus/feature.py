"""Protected GPUs: each user's allowance is never preempted, and what they run beyond it gives way to others."""

from __future__ import annotations

from ..interface import Feature
from .plan import plan
from .programs.paths import GPU_SETTINGS
from .settings import VARIABLE, parse

PROTECTED_GPUS = Feature(VARIABLE, "protected_gpus", parse, plan, settings_file=GPU_SETTINGS)
