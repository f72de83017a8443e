"""What the features read of a cluster, and what they want done beyond its QOS."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..._limits.impact import Impact
from ..._model.cluster import Node, Placed
from ..._model.declared import Declared
from ..._model.errors import Problem
from ..._model.generated import GeneratedPartition
from ..._model.objects import Key
from ..._model.record import Record
from ..._plan.guards import Refusal
from ..._slurm.conf.generated import is_hooked, is_loaded, site_values
from ..._slurm.nodes import read_nodes
from ..._slurm.queue import read_placed
from ..cluster import Cluster, Reading


@dataclass
class Work:
    """What is left to do once the files are in place. It is plain data, since a run can pause before it."""

    files: dict[str, Any] = field(default_factory=dict)  # for ControllerFiles
    hooks: dict[str, bool] = field(default_factory=dict)  # whether each is to be ours
    routing: str = ""  # a Routing, as `serial.dumps` writes it
    # Generated partitions: those that there are, those that come, those that take no more jobs, and those that go now.
    present: list[str] = field(default_factory=list)
    coming: list[str] = field(default_factory=list)
    going: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    retired_at: int = 0
    protect: bool = False  # lift the running jobs
    release: str = ""  # the QOS whose jobs get Slurm's own priorities back
    stops_preempting: bool = False  # that QOS loses `within`
    reloads_nodes: bool = False


@dataclass
class Setup:
    """Each feature adds to it."""

    cluster: Cluster
    reading: Reading
    record: Record
    declared: Declared
    prefix: str
    work: Work = field(default_factory=Work)
    clones: list[GeneratedPartition] | None = None
    late: list[tuple[Key, str]] = field(default_factory=list)
    scope: set[Key] = field(default_factory=set)  # the objects that change even if the policy is left out
    for_nodes: Mapping[str, Any] | None = None
    needs: list[str] = field(default_factory=list)  # the hosts that must have their files before slurm.conf changes
    warnings: list[Problem] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    impact: list[Impact] = field(default_factory=list)

    @cached_property
    def nodes(self) -> Mapping[str, Node]:
        """slurmctld hides FUTURE nodes, and on 22.05 cloud nodes that are powered down."""
        hidden = {name: Node(name, (), {}) for name in sorted(self.reading.conf.nodes)}
        return {**hidden, **read_nodes(self.cluster.runner)}

    @cached_property
    def jobs(self) -> list[Placed]:
        return read_placed(self.cluster.runner)

    def has_hook(self, key: str) -> bool:
        return is_hooked(self.reading.conf, key) or is_loaded(self.cluster.facts, key)

    def site(self, key: str) -> list[str]:
        return site_values(self.reading.conf, key, self.cluster.facts.version)

    def controller_hook(self, key: str, on: bool) -> None:
        self.work.hooks[key] = on
        self.work.files["hooks"][key] = self.site(key) if on else None
