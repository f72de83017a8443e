"""Carrying out a plan, and reading back that Slurm holds it. sacctmgr often exits with 0 without having done it."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._features.installers import PROGRAMS
from .._features.steps import AFTER_RECONFIGURE, AFTER_REMOVALS, BEFORE_EDIT, BEFORE_LATE_FIELDS
from .._host.cluster import Cluster
from .._host.controller import ControllerInstallation
from .._host.this_host import ThisHost
from .._model.cluster import Live
from .._model.command import Command
from .._model.errors import USE_VERBOSE, Lists, SlurmError, listed
from .._model.objects import State, differing
from .._model.releases import RECONFIGURE_RESTARTS
from .._model.steps import Expected
from .._plan.guards import job_refusals, newcomers
from .._plan.on_demand import are_among, interpreted
from .._preview.result import Restored, Result
from .._preview.work import ADDITIONS, CONF, LATE, QOS_REMOVALS, REMOVALS, STAGES, Batch, Work
from .._slurm.accounting import read_accounting, read_on_demand
from .._slurm.conf_files import install_all_or_none
from .._slurm.controller import await_qos
from .._slurm.nodes import await_restarts, read_nodes
from .._slurm.queue import read_jobs
from .._slurm.runner import shortened
from .conf_load import ConfLoader, OldFilesAreBack
from .sender import Sender

_DONE = {
    ADDITIONS: "Some additions and changes may have been made. slurm.conf is unchanged, and nothing was removed.",
    CONF: "Additions and changes are made. slurm.conf may be edited, and nothing was removed.",
    LATE: "Additions, changes and slurm.conf are done. Preemption may not be on yet, and nothing was removed.",
    REMOVALS: "Additions, changes and slurm.conf are done. Some associations and accounts may have been removed.",
    QOS_REMOVALS: "All is done but for removing QOS and files, and noting that in the record.",
}
_CONF_AS_IT_WAS = "Additions and changes are made. slurm.conf has none of them, and nothing was removed."
_NODE_SECONDS = 30
_MOST_REMARKS = 5


class Stop(NamedTuple):
    """Where a run pauses."""

    left: Work
    for_hosts: bool  # or else because its time is up


class Applier:
    def __init__(self, cluster: Cluster, work: Work, result: Result) -> None:
        self._cluster, self._runner = cluster, cluster.runner
        self._work, self._result = work, result
        self._sender = Sender(cluster, result)
        self._here = ThisHost(cluster.runner, PROGRAMS)
        self._stage = ""
        # What the last read-back found, for as long as the run has neither done nor waited for anything since.
        self.just_read: Live | None = None

    @property
    def state_of_things(self) -> str:
        """For the message of a run that fails."""
        done = _CONF_AS_IT_WAS if self._result.restored.conf else _DONE[self._stage]
        if going := sorted({f"{key.kind}s" for key in self._work.going_first}):
            done += f" {listed(going).capitalize()} are an exception: those that go may be gone."
        todo = "To complete it, run again. To undo it, run with the earlier inventory."
        return f"The run has stopped halfway. {done} {todo}"

    def carry_out(self, deadline: float) -> Stop | None:
        """None once all is done. After `deadline`, it stops between two commands."""
        work = self._work
        installation = None
        if work.controller_files:
            installation = ControllerInstallation(work.controller_files, work.conf.path, self._here)
        left = {stage: work.batches[stage] for stage in STAGES if stage in work.batches}
        for stage, batch in list(left.items()):
            self._stage = stage
            if stage == CONF:
                self._edit_conf(batch)
            elif unsent := self._send(batch, deadline):
                return Stop(self._with({**left, stage: Batch(unsent, batch.expected)}), for_hosts=False)
            del left[stage]
            if stage == ADDITIONS:
                if work.conf.needed_qos or installation:
                    self.just_read = None
                await_qos(self._runner, work.conf.needed_qos, self._cluster.settings.reconfigure_timeout)
                if installation:
                    installation.install()
                if work.waits_for_hosts:
                    return Stop(self._with(left), for_hosts=True)
        self._take_steps(AFTER_REMOVALS)
        if installation:
            self.just_read = None
            installation.remove()
        self._cluster.store.save(self._with({}).record)
        return None

    def _with(self, batches: dict[str, Batch]) -> Work:
        """The work with these batches left, and with what the steps have remembered."""
        record = self._work.record
        record = replace(record, features=record.features._replace(**self._sender.remembered))
        return replace(self._work, batches=batches, record=record)

    def _take_steps(self, *moments: str) -> None:
        for step in self._work.steps_at(*moments):
            self.just_read = None
            step.carry_out(self._sender)

    def _send(self, batch: Batch, deadline: float) -> Sequence[Command]:
        """Gives the commands for which there was no time."""
        if not batch.commands:
            return ()
        # The read-back covers what is to stay, too: Slurm can delete more than it is told to.
        staying = set()
        if self._stage in (REMOVALS, QOS_REMOVALS):
            staying = self._check_again(batch.expected).keys() - batch.expected.keys()
        self.just_read = None
        remarks = []
        for index, command in enumerate(batch.commands):
            if time.monotonic() > deadline and self._sender.sent:
                return batch.commands[index:]
            if remark := self._sender.run(command):
                remarks.append(f"\n`{shortened(str(command))}` said: {shortened(remark)}")
        self.just_read = read_accounting(self._runner, self._cluster.facts)
        state = {**self.just_read.objects, **self._on_demand(batch.expected)}
        faults = [*_faults(state, batch.expected), *(f"{key} is missing" for key in staying if key not in state)]
        if faults:
            if len(remarks) > _MOST_REMARKS and not Lists.are_whole:
                remarks[_MOST_REMARKS:] = [f"\n... and {len(remarks) - _MOST_REMARKS} more ({USE_VERBOSE})"]
            said = "".join(remarks)
            raise SlurmError(f"Slurm does not hold what was planned: {listed(faults)}.{said}")
        return ()

    def _on_demand(self, expected: Expected) -> State:
        if not are_among(expected):
            return {}
        known = {key: [values] for key, values in expected.items() if values}
        return interpreted(read_on_demand(self._runner, self._cluster.facts), known, int(time.time())).objects

    def _check_again(self, expected: Expected) -> State:
        """Slurm deletes a QOS or an account whatever uses it, and that may have changed since the guards looked."""
        cluster = self._cluster
        state = (self.just_read or read_accounting(self._runner, cluster.facts)).objects
        found = list(newcomers(state, expected))
        if found:
            raise SlurmError(f"Somebody changed Slurm during this run: {listed(found)}, which was to be removed.")
        if self._stage == QOS_REMOVALS:
            going = [key for key, values in expected.items() if values is None]
            refusals = list(
                job_refusals(going, Live({}), read_jobs(self._runner), cluster.settings, cluster.facts.version)
            )
            if refusals:
                raise SlurmError(refusals[0].message)
        return state

    def _edit_conf(self, batch: Batch) -> None:
        conf, result = self._work.conf, self._result
        # Until the new files are in place, a failure leaves the old ones, and the other hosts must go back to theirs.
        result.restored = Restored(conf=not conf.not_templated)
        self._take_steps(BEFORE_EDIT)
        if conf.not_templated:
            raise SlurmError(conf.not_templated)
        if conf.replacements or batch.commands:
            self.just_read = None
        started = self._starts_of_slurmds()
        install_all_or_none(conf.replacements, conf.reversal)
        result.restored = Restored()
        if batch.commands:
            try:
                ConfLoader(self._cluster, conf, self._sender).load(batch)
            except OldFilesAreBack:
                result.restored = Restored(conf=True, script=True)
                raise
            timeout = min(self._cluster.settings.reconfigure_timeout, _NODE_SECONDS)
            if late := await_restarts(self._runner, started, timeout):
                message = f"slurmd on {listed(late)} has not been seen to load slurm.conf. Restart it there."
                self._sender.warn("slurmd_not_reloaded", message)
        self._take_steps(AFTER_RECONFIGURE, BEFORE_LATE_FIELDS)

    def _starts_of_slurmds(self) -> dict[str, str]:
        """When each started, if they are to load other hooks. A later start then shows that one has done so."""
        if not self._work.conf.changes_node_hooks or not RECONFIGURE_RESTARTS.holds_on(self._cluster.facts.version):
            return {}
        return {name: node.started for name, node in read_nodes(self._runner).items() if node.started}


def _faults(state: State, expected: Expected) -> Iterator[str]:
    for key, values in expected.items():
        if values is None:
            if key in state:
                yield f"{key} is still there"
        elif key not in state:
            yield f"{key} is missing"
        else:
            for name, value in differing(state[key], values).items():
                yield f"{name} of {key} is {state[key].get(name) or 'unset'}, not {value or 'unset'}"
