"""Carrying out a plan, and reading back that Slurm holds it. sacctmgr often exits with 0 without having done it."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._model.cluster import Live
from .._model.errors import Problem, SlurmError, listed
from .._model.objects import Key, State, differing
from .._model.record import Record
from .._model.steps import Expected
from .._plan.guards import job_refusals
from .._slurm.accounting import read_accounting
from .._slurm.conf_edit import Replacements, install
from .._slurm.controller import RECONFIGURE, await_partitions
from .._slurm.queue import read_jobs
from .._slurm.runner import Command, shortened
from .cluster import Cluster
from .features.node_limits import NOT_YET
from .features.setup import Work
from .features.work import Worker


class Batch(NamedTuple):
    commands: Sequence[Command]
    expected: Expected

    def to_json(self) -> list[Any]:
        return [self.commands, list(self.expected.items())]

    @classmethod
    def from_json(cls, data: Sequence[Any]) -> Batch:
        return cls([Command(*command) for command in data[0]], {Key(*key): values for key, values in data[1]})


@dataclass(frozen=True)
class Remainder:
    """The edit of slurm.conf, and what follows. A run can pause before it, while other hosts get their files."""

    partitions: Batch
    late: Batch
    removals: Batch
    qos_removals: Batch
    record: Record
    conf: Replacements
    work: Work
    not_templated: str = ""  # what the site's own template lacks; the run stops with this in place of the edit

    def to_json(self) -> dict[str, Any]:
        batches = [batch.to_json() for batch in (self.partitions, self.late, self.removals, self.qos_removals)]
        rest = {"conf": self.conf, "work": vars(self.work), "not_templated": self.not_templated}
        return {"batches": batches, "record": self.record.to_json(), **rest}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Remainder:
        partitions, late, removals, qos_removals = map(Batch.from_json, data["batches"])
        record, work = Record.from_json(data["record"]), Work(**data["work"])
        return cls(partitions, late, removals, qos_removals, record, data["conf"], work, data["not_templated"])


class Applier:
    def __init__(self, cluster: Cluster, prefix: str, warnings: list[Problem]) -> None:
        self._cluster = cluster
        self._runner = cluster.runner
        self._prefix = prefix
        self._warnings = warnings
        self.sent: list[Command] = []

    def worker(self, work: Work) -> Worker:
        return Worker(self._cluster, work, self.sent.append, lambda text: self._warnings.append(Problem((), text)))

    def accounting(self, batch: Batch) -> None:
        remarks = []
        for command in batch.commands:
            self.sent.append(command)
            output = self._runner.run(command)
            if output.stderr.strip():
                remarks.append(f"\n`{shortened(str(command))}` said: {shortened(output.stderr.strip())}")
        if batch.commands:
            faults = list(_faults(read_accounting(self._runner, self._cluster.facts).objects, batch.expected))
            if faults:
                raise SlurmError(f"Slurm does not hold what was planned: {listed(faults)}.{''.join(remarks[:5])}")

    def finish(self, remainder: Remainder) -> None:
        worker = self.worker(remainder.work)
        worker.before_edit()
        record = remainder.record
        if record.features.retired_at == NOT_YET:
            record = replace(record, features=record.features._replace(retired_at=int(time.time())))
        if remainder.not_templated:
            raise SlurmError(remainder.not_templated)
        install(remainder.conf)
        self._partitions(remainder.partitions)
        worker.after_reload(bool(remainder.partitions.commands))
        self.accounting(remainder.late)
        self.accounting(remainder.removals)
        going = [key for key, values in remainder.qos_removals.expected.items() if values is None]
        if going:
            # Slurm deletes a QOS whatever uses it, and a job may have come since the guards looked.
            settings = self._cluster.settings
            for refusal in job_refusals(going, Live({}), read_jobs(self._runner), settings, self._prefix):
                raise SlurmError(refusal.message)
        self.accounting(remainder.qos_removals)
        worker.finish()
        self._cluster.store.save(record)

    def _partitions(self, batch: Batch) -> None:
        timeout = self._cluster.settings.reconfigure_timeout
        for command in batch.commands:
            self.sent.append(command)
            try:
                self._runner.run(command)
            except SlurmError as error:
                raise SlurmError(
                    f"slurmctld did not take the new slurm.conf. See its log, and that it runs. {error}"
                ) from None
            if command.argv == RECONFIGURE.argv and len(batch.commands) > 1:
                await_partitions(self._runner, {}, timeout)
        if batch.commands:
            await_partitions(self._runner, {key: values or {} for key, values in batch.expected.items()}, timeout)


def _faults(state: State, expected: Expected) -> Iterator[str]:
    for key, values in expected.items():
        if values is None or key not in state:
            if (values is None) == (key in state):
                yield f"{key} is {'still there' if values is None else 'missing'}"
            continue
        for name, value in differing(state[key], values).items():
            yield f"{name} of {key} is {state[key].get(name) or 'unset'}, not {value or 'unset'}"
