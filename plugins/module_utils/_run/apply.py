"""Carrying out a plan, and reading back that Slurm holds it. sacctmgr often exits with 0 without having done it."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._features.node_limits.plan import NOT_YET
from .._model.cluster import Live
from .._model.command import Command
from .._model.errors import Problem, SlurmError, listed
from .._model.objects import Key, State, differing
from .._model.record import Record
from .._model.steps import Expected
from .._plan.guards import job_refusals, newcomers
from .._slurm.accounting import read_accounting
from .._slurm.conf.edit import Replacements, install_all_or_none
from .._slurm.queue import read_jobs
from .._slurm.reconfigure import await_qos
from .._slurm.runner import shortened
from .cluster import Cluster
from .conf_load import ConfLoader, OldFiles, Restored
from .features.setup import Work
from .features.work import Worker

ADDITIONS, CONF, LATE, REMOVALS, QOS_REMOVALS = STAGES = ("additions", "conf", "late", "removals", "qos_removals")
_DONE = {
    ADDITIONS: "Some additions and changes may have been made. slurm.conf is unchanged, and nothing was removed.",
    CONF: "Additions and changes are made. slurm.conf may be edited, and nothing was removed.",
    LATE: "Additions, changes and slurm.conf are done. Preemption may not be on yet, and nothing was removed.",
    REMOVALS: "Additions, changes and slurm.conf are done. Some associations and accounts may have been removed.",
    QOS_REMOVALS: "All is done but for removing QOS and files, and noting that in the record.",
}
_CONF_AS_IT_WAS = "Additions and changes are made. slurm.conf has none of them, and nothing was removed."
_LINES_TO_A_COMMAND = 50  # `sacctmgr load` does about as many in the time of one other command


class Batch(NamedTuple):
    commands: Sequence[Command]
    expected: Expected

    @property
    def effort(self) -> int:
        return sum(1 + command.stdin.count("\n") // _LINES_TO_A_COMMAND for command in self.commands)

    def to_json(self) -> list[Any]:
        return [self.commands, list(self.expected.items())]

    @classmethod
    def from_json(cls, data: Sequence[Any]) -> Batch:
        return cls([Command(*command) for command in data[0]], {Key(*key): values for key, values in data[1]})


@dataclass(frozen=True)
class Remainder:
    """What is left of a plan. A run can pause with it: to report progress, or while other hosts get their files."""

    batches: Mapping[str, Batch]  # of the stages that are not done
    record: Record
    conf: Replacements
    old: OldFiles
    work: Work
    needed_qos: Sequence[str]  # that slurmctld must know before slurm.conf changes
    not_templated: str = ""  # what the site's own template lacks; the run stops with this in place of the edit
    waits_for_hosts: bool = False  # before the edit of slurm.conf

    @property
    def effort(self) -> int:
        return sum(batch.effort for batch in self.batches.values())

    def to_json(self) -> dict[str, Any]:
        batches = {stage: batch.to_json() for stage, batch in self.batches.items()}
        return {
            "remainder": {**vars(self), "batches": batches, "record": self.record.to_json(), "work": vars(self.work)}
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Remainder:
        own = data["remainder"]
        batches = {stage: Batch.from_json(batch) for stage, batch in own["batches"].items()}
        parts = {"record": Record.from_json(own["record"]), "work": Work(**own["work"])}
        return cls(**{**own, **parts, "batches": batches, "old": OldFiles.from_json(own["old"])})


class Applier:
    def __init__(self, cluster: Cluster, prefix: str, warnings: list[Problem]) -> None:
        self._cluster = cluster
        self._runner = cluster.runner
        self._prefix = prefix
        self._warnings = warnings
        self._stage = ""
        self.sent: list[Command] = []
        # After a failure: whether these are as they were, so that the other hosts must put theirs back too.
        self.has_old_conf = self.has_old_script = False

    @property
    def state_of_things(self) -> str:
        """For the message of a run that fails. Empty unless it was at work."""
        todo = "To complete it, run again. To undo it, run with the earlier inventory."
        if not self._stage:
            return ""
        done = _CONF_AS_IT_WAS if self.has_old_conf else _DONE[self._stage]
        return f"The run has stopped halfway. {done} {todo}"

    def carry_out(self, remainder: Remainder, deadline: float) -> tuple[Remainder, bool] | None:
        """Give what is left if the run pauses, and whether that is for other hosts. It does after `deadline`."""
        worker = Worker(self._cluster, remainder.work, self.sent.append, self._warn)
        for self._stage in [stage for stage in STAGES if stage in remainder.batches]:
            batches = dict(remainder.batches)
            batch = batches.pop(self._stage)
            if self._stage == CONF:
                remainder = self._edit_conf(remainder, batch, worker)
            elif left := self._accounting(batch, deadline):
                return replace(remainder, batches={**batches, self._stage: batch._replace(commands=left)}), False
            remainder = replace(remainder, batches=batches)
            if self._stage == ADDITIONS:
                await_qos(self._runner, remainder.needed_qos, self._cluster.settings.reconfigure_timeout)
                worker.install()
                if remainder.waits_for_hosts:
                    return remainder, True
        worker.finish()
        self._cluster.store.save(remainder.record)
        self._stage = ""
        return None

    def _warn(self, text: str) -> None:
        self._warnings.append(Problem((), text))

    def _accounting(self, batch: Batch, deadline: float) -> Sequence[Command]:
        """Give the commands for which there was no time."""
        removes = self._stage in (REMOVALS, QOS_REMOVALS) and batch.commands
        # The read-back covers what is to stay, too: Slurm can delete more than it is told to.
        staying = self._check_again(batch.expected).keys() - batch.expected.keys() if removes else ()
        remarks = []
        for index, command in enumerate(batch.commands):
            if time.monotonic() > deadline and self.sent:
                return batch.commands[index:]
            self.sent.append(command)
            output = self._runner.run(command)
            if output.stderr.strip():
                remarks.append(f"\n`{shortened(str(command))}` said: {shortened(output.stderr.strip())}")
        if batch.commands:
            state = read_accounting(self._runner, self._cluster.facts).objects
            faults = [*_faults(state, batch.expected), *(f"{key} is missing" for key in staying if key not in state)]
            if faults:
                raise SlurmError(f"Slurm does not hold what was planned: {listed(faults)}.{''.join(remarks[:5])}")
        return ()

    def _check_again(self, expected: Expected) -> State:
        """Slurm deletes a QOS or an account whatever uses it, and that may have changed since the guards looked."""
        state = read_accounting(self._runner, self._cluster.facts).objects
        found = list(newcomers(state, expected))
        if found:
            raise SlurmError(f"Somebody changed Slurm during this run: {listed(found)}, which was to be removed.")
        going, settings = [key for key, values in expected.items() if values is None], self._cluster.settings
        jobs = read_jobs(self._runner) if self._stage == QOS_REMOVALS else []
        for refusal in job_refusals(going, Live({}), jobs, settings, self._prefix, self._cluster.facts.version):
            raise SlurmError(refusal.message)
        return state

    def _edit_conf(self, remainder: Remainder, batch: Batch, worker: Worker) -> Remainder:
        record = remainder.record
        self.has_old_conf = not remainder.not_templated
        worker.before_edit()
        if record.features.retired_at == NOT_YET:
            record = replace(record, features=record.features._replace(retired_at=int(time.time())))
        if remainder.not_templated:
            raise SlurmError(remainder.not_templated)
        install_all_or_none(remainder.conf, remainder.old.conf)
        self.has_old_conf = False
        if batch.commands:
            partitions = {key: values or {} for key, values in batch.expected.items()}
            loader = ConfLoader(self._cluster, self.sent.append)
            try:
                loader.load(batch.commands, partitions, worker.unloaded, remainder.old)
            except Restored:
                self.has_old_conf = self.has_old_script = True
                raise
        worker.after_reload(bool(batch.commands))
        return replace(remainder, record=record)


def _faults(state: State, expected: Expected) -> Iterator[str]:
    for key, values in expected.items():
        if values is None or key not in state:
            if (values is None) == (key in state):
                yield f"{key} is {'still there' if values is None else 'missing'}"
            continue
        for name, value in differing(state[key], values).items():
            yield f"{name} of {key} is {state[key].get(name) or 'unset'}, not {value or 'unset'}"
