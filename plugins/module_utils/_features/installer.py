"""The half of a feature that touches hosts: its programs, and its work on the nodes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._host.installation import Installation
from .._host.library import FeaturePrograms
from .._host.this_host import ThisHost
from .._model.releases import Version
from .._slurm.conf.parsed import Conf


@dataclass(frozen=True)
class PlayHost:
    """The host of a play that a module runs on."""

    name: str  # in the inventory
    here: ThisHost
    conf: Conf | None  # None if it has no slurm.conf
    version: Version | None = None  # of the controller's Slurm; a survey does not know it


@dataclass(frozen=True)
class Installer:
    feature: str  # its name
    programs: FeaturePrograms
    answer: Callable[[Any, PlayHost], object] | None = None  # to the feature's question. It changes nothing.
    node_installation: Callable[[Any, PlayHost], Installation] | None = None  # for its `node_files`
