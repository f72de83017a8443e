"""What a plan takes on the other hosts of a play."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._host.plan.controller import ControllerFiles
from .._model.releases import Version
from .._model.serial import serializable
from .._slurm.conf.copies import ConfModel


@serializable
@dataclass(frozen=True)
class HostOrder:
    """The features' files. Every host gets the same order, and takes its own part of it."""

    conf: str  # the path of slurm.conf
    cluster: str
    version: Version
    hooks: Mapping[str, bool]  # whether slurm.conf is to have each
    controller_files: ControllerFiles  # for the backup controllers
    node_files: Mapping[str, object]  # by feature
    allow_restart: bool
    plugin_dir: str


@dataclass(frozen=True)
class OtherHosts:
    conf: ConfModel | None = None  # None if their copies of slurm.conf are not ours to edit
    order: HostOrder | None = None
    needed: Sequence[str] = ()  # the hosts that must have their files before slurm.conf changes
