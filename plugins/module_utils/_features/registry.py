"""The list of features."""

from __future__ import annotations

from typing import Any

from .._model.notices import NAMES
from .feature import POLICY, Feature
from .node_limits.feature import NODE_LIMITS
from .protected_gpus.feature import PROTECTED_GPUS
from .scratch.feature import SCRATCH

# Each sees the objects that those before it declare, and nothing else of them. Node limits come last, since they copy
# limits from a partition's QOS, which may be the one that protects GPUs.
FEATURES: tuple[Feature[Any], ...] = (SCRATCH, PROTECTED_GPUS, NODE_LIMITS)

VARIABLES = sorted((feature.variable for feature in FEATURES), key=lambda variable: variable.name)
WARNINGS = {**NAMES, **{name: doc for variable in VARIABLES for name, doc in variable.warnings.items()}}
# What a run takes up without the role, which alone reaches the other hosts.
TAGS_WITHOUT_ROLE = (POLICY, *sorted({one.tag for one in FEATURES if not one.variable.for_host} - {POLICY}))


def load_planners() -> None:
    """Before reading values that a planner has made, since their classes must be known."""
    for feature in FEATURES:
        feature.planner()
