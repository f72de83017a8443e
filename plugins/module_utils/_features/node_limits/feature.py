"""Node limits: a limit for each user on each node, through a generated partition and QOS for each node."""

from __future__ import annotations

from ..interface import POLICY, Feature
from .plan import plan
from .settings import VARIABLE, parse

NODE_LIMITS = Feature(VARIABLE, POLICY, parse, plan)
