"""Another host of a run, as the features see it when they plan its files."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .._host.plan.file_set import FileSet
from .._model.host import Host
from .._model.releases import Version
from .._slurm.conf.parsed import Conf


@dataclass(frozen=True)
class NodeHost:
    name: str  # in the inventory
    host: Host
    conf: Conf | None  # None if it has no slurm.conf
    version: Version  # of the controller's Slurm


@dataclass(frozen=True)
class NodePlanner:
    """With this, the control node finds out whether a host's files are right, from one look at them."""

    file_set: Callable[[Any, NodeHost], FileSet]  # for the feature's `node_files`
    folders: Sequence[str]  # of its settings on a node
    settings_files: Callable[[Host], Iterable[str]]  # those that a host has in these folders
