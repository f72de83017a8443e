"""The work that a plan takes, as values. A run can pause with what is left of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._features.steps import (
    AFTER_RECONFIGURE,
    AFTER_REMOVALS,
    BEFORE_EDIT,
    BEFORE_LATE_FIELDS,
    FeatureStep,
)
from .._host.plan.controller import ControllerFiles
from .._host.plan.submit_script import OldScript
from .._model.command import Command
from .._model.objects import Key
from .._model.record import Record
from .._model.serial import serializable
from .._model.steps import Expected
from .._slurm.conf.edit import Replacements

ADDITIONS, CONF, LATE, REMOVALS, QOS_REMOVALS = STAGES = ("additions", "conf", "late", "removals", "qos_removals")
_LINES_TO_A_COMMAND = 50  # `sacctmgr load` does about as many in the time of one other command


@serializable
class Batch(NamedTuple):
    """The commands of one stage, and what Slurm must hold after them."""

    commands: Sequence[Command]
    expected: Expected

    @property
    def effort(self) -> int:
        return sum(1 + command.stdin.count("\n") // _LINES_TO_A_COMMAND for command in self.commands)


@serializable
@dataclass(frozen=True)
class ConfWork:
    path: str  # of slurm.conf
    replacements: Replacements
    # To go back to, if slurmctld does not take the new files.
    reversal: Replacements
    old_script: OldScript | None  # None if the run leaves job_submit.lua alone
    # What slurmctld must show afterwards, besides the batch's partitions.
    hooks: Mapping[str, bool]
    coming: Sequence[str]  # generated partitions
    dropped: Sequence[str]
    needed_qos: Sequence[str]  # that slurmctld must know before slurm.conf changes
    not_templated: str  # what the site's own template lacks; the run stops with this in place of the edit
    changes_node_hooks: bool


@serializable
@dataclass(frozen=True)
class Work:
    batches: Mapping[str, Batch]  # of the stages that are not done
    conf: ConfWork
    controller_files: ControllerFiles | None
    steps: Sequence[FeatureStep]
    record: Record  # as it is once all is done
    waits_for_hosts: bool  # before the edit of slurm.conf
    going_first: Sequence[Key] = ()  # removed together with the additions

    @property
    def effort(self) -> int:
        return sum(batch.effort for batch in self.batches.values())

    @property
    def reconfigures(self) -> bool:
        return bool(self.batches[CONF].commands)

    def steps_at(self, *moments: str) -> list[FeatureStep]:
        return [step for moment in moments for step in self.steps if step.moment == moment]

    def commands(self) -> list[Command]:
        """Of a whole plan, in the order in which a run sends them."""
        batches = self.batches
        in_order: list[Batch | FeatureStep] = [
            batches[ADDITIONS],
            *self.steps_at(BEFORE_EDIT),
            batches[CONF],
            *self.steps_at(AFTER_RECONFIGURE, BEFORE_LATE_FIELDS),
            batches[LATE],
            batches[REMOVALS],
            batches[QOS_REMOVALS],
            *self.steps_at(AFTER_REMOVALS),
        ]
        return [command for part in in_order for command in part.commands]
