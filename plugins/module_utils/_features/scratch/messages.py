"""What the controller and the nodes tell each other about scratch quotas."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..._model.serial import serializable
from .settings import Group

ON, DRAINING, OFF = "on", "draining", "off"  # while it drains, only the jobs that have a directory are served


@serializable
@dataclass(frozen=True)
class HostReport:
    """A host's answer to the survey."""

    names: Sequence[str]  # by which the host knows itself
    problems: Sequence[str]  # with its disk
    conflicts: Sequence[str]  # of our hooks with other software
    warnings: Sequence[str]
    disk_gb: float
    jobs: Sequence[str]  # those that have a directory there


@serializable
@dataclass(frozen=True)
class NodeOrder:
    """What the nodes are to install."""

    state: str
    groups: Sequence[Group]
    nodes: Mapping[str, Sequence[str]] | None  # of each host; without a survey, those that it has settings for
    site_hooks: Mapping[str, Sequence[str]]  # the controller's, for a host that has no slurm.conf
