"""How a feature plans. It gets its settings and a Context, and returns one Contribution. It changes nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from .._host.plan.controller import ControllerFiles, Service
from .._model.cluster import Node
from .._model.declared import Declared
from .._model.errors import Path, Problem
from .._model.findings import Impact, Refusal
from .._model.generated import GeneratedPartition
from .._model.notices import Notice
from .._model.objects import Key, State
from .._model.settings import Settings
from .._model.view import NODES, View
from .._slurm.conf.hook_lines import is_hooked, site_values
from .._slurm.conf.hooks import is_loaded
from .._slurm.conf.parsed import Conf
from .node_host import NodePlanner
from .steps import FeatureStep

Own = TypeVar("Own")  # a feature's parsed settings


@dataclass(frozen=True)
class Context:
    view: View
    conf: Conf  # the view's, parsed
    settings: Settings  # of the run
    declared: Declared  # by the inventory, and by the features that stand earlier in the list
    is_selected: bool  # by the run's tags. A feature that is not must leave all as it is.
    survey: Mapping[str, Any] | None = None  # each host's answer to this feature's question, if it has asked one

    def has_hook(self, key: str) -> bool:
        """Whether ours is in slurm.conf, or still in slurmctld."""
        return is_hooked(self.conf, key) or is_loaded(self.view.facts, key)

    def site_values(self, key: str) -> list[str]:
        return site_values(self.conf, key, self.view.facts.version, self.view.host)

    def nodes(self) -> dict[str, Node]:
        """With those that slurmctld hides: FUTURE nodes, and on 22.05 cloud nodes that are powered down."""
        hidden = {name: Node(name, (), {}) for name in sorted(self.conf.nodes)}
        return {**hidden, **self.view.ask(NODES)}


@dataclass(frozen=True)
class Outcome:
    """What the inventory and all features together lead to."""

    objects: State
    generated: Sequence[GeneratedPartition]
    changes_objects: bool


@dataclass(frozen=True)
class Consequences:
    """The part of a contribution that depends on the Outcome."""

    controller_files: ControllerFiles = field(default_factory=ControllerFiles)
    node_files: object = None  # serializable; the feature's Installer gets it on every host
    needed_hosts: Sequence[str] = ()  # those that must have their files before slurm.conf changes
    steps: Sequence[FeatureStep] = ()
    moved_jobs: int = 0  # the pending jobs that the steps move
    warnings: Sequence[Notice] = ()
    refusals: Sequence[Refusal] = ()
    impact: Sequence[Impact] = ()


def _no_consequences(__: Outcome) -> Consequences:
    return Consequences()


@dataclass(frozen=True)
class Contribution:
    objects: State = field(default_factory=dict)  # declared present, with exactly these fields
    paths: Mapping[Key, Path] = field(default_factory=dict)  # where messages about them point
    late_fields: Sequence[tuple[Key, str]] = ()  # of QOS; they are set only once slurm.conf is loaded
    own_objects: Sequence[Key] = ()  # they change even where the tags leave the policy out
    hooks: Mapping[str, bool] = field(default_factory=dict)  # a key of slurm.conf: whether it is to be ours
    generated: Sequence[GeneratedPartition] | None = None  # all that there are to be
    remembered: Mapping[str, Any] = field(default_factory=dict)  # for the fields of the FeatureRecord
    goal: object = None  # for the plan id: what it is heading for, whatever the queue holds. It must be fit for JSON.
    waits_for_jobs: bool = False  # it would change more, and come nearer to its goal, if the queue were empty
    problems: Sequence[Problem] = ()
    warnings: Sequence[Notice] = ()
    consequences: Callable[[Outcome], Consequences] = _no_consequences  # pure, like the rest


def _no_question(__: object, ___: Context) -> None:
    return None


@dataclass(frozen=True)
class Planner(Generic[Own]):
    # It gets None while the feature is off, and then plans the removal of whatever is left of it.
    plan: Callable[[Own | None, Context], Contribution]
    # What its surveyor is to find out on each host before it can plan, if anything. It must be serializable.
    question: Callable[[Own | None, Context], object] = _no_question
    settings_file: str = ""  # on the controller. It shows that the feature is installed.
    services: Sequence[Service] = ()  # that it may have on the controller
    nodes: NodePlanner | None = None  # if it has `node_files`
