"""The half of a feature that touches hosts: its programs, and its work on the nodes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._host.installation import Installation
from .._host.library import FeaturePrograms
from .._host.this_host import ThisHost
from .node_host import NodeHost


@dataclass(frozen=True)
class Installer:
    feature: str  # its name
    programs: FeaturePrograms
    node_installation: Callable[[Any, NodeHost, ThisHost], Installation] | None = None  # for its `node_files`
