"""What a feature has a run do around the reconfigure. A step is a value, so a run can pause before it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from .._model.cluster import Placed
from .._model.command import Command
from .._model.errors import SlurmError
from .._model.serial import serializable

BEFORE_EDIT = "before the edit of slurm.conf"
AFTER_RECONFIGURE = "after the reconfigure"
BEFORE_LATE_FIELDS = "before the late fields are set"
AFTER_REMOVALS = "after the removals"


class RunningCluster(Protocol):
    """The engine gives this to a step. Unlike the view, it shows the cluster as it is at each call."""

    def run(self, command: Command) -> object:
        """Raises SlurmError if the command fails."""

    def attempt(self, command: Command) -> str:
        """Gives all that the command said, whether it failed or not."""

    def placed_jobs(self) -> Sequence[Placed]: ...

    def preempt_modes(self) -> Mapping[str, str]:
        """Of each QOS, as far as slurmdbd has told slurmctld."""

    def wait(self, faults: Callable[[], list[str]]) -> None:
        """Until there are no faults. Raises SlurmError if that takes too long."""

    def now(self) -> int: ...

    def remember(self, field: str, value: object) -> None:
        """Set a field of the FeatureRecord that the run leaves."""

    def warn(self, name: str, text: str) -> None: ...


@serializable
@dataclass(frozen=True)
class FeatureStep:
    """It runs its commands. A subclass that does more must be serializable too."""

    moment: str
    commands: Sequence[Command]  # a preview lists them

    def carry_out(self, cluster: RunningCluster) -> None:
        for command in self.commands:
            cluster.run(command)


@serializable
@dataclass(frozen=True)
class MoveToAllocations(FeatureStep):
    """A job may have been cancelled meanwhile, so a failure is no reason to stop. The next run tries again.

    It stands here, and not in `_time`, since a run that resumes reads its steps back without loading that folder.
    """

    def carry_out(self, cluster: RunningCluster) -> None:
        for command in self.commands:
            try:
                cluster.run(command)
            except SlurmError as error:
                cluster.warn("allocation_jobs_not_moved", f"Pending jobs keep a QOS that they may not use: {error}")
