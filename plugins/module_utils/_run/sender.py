"""The cluster while a run changes it. Each command that is sent goes into the run's result."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._host.cluster import Cluster
from .._host.history_log import HistoryLog
from .._model.cluster import Placed
from .._model.command import Command
from .._model.notices import Notice
from .._preview.result import Result
from .._slurm.controller import await_controller, read_preempt_modes
from .._slurm.queue import read_placed
from .._slurm.runner import Output, failure
from .._slurm.waiting import attempts

_SECONDS_FOR_NEWS = 30  # for slurmctld to hear of a change in slurmdbd


class Sender:
    """It is the RunningCluster that features' steps get."""

    def __init__(self, cluster: Cluster, result: Result) -> None:
        self._cluster = cluster
        self._result = result
        self._log = HistoryLog(cluster.store)
        self.sent: list[Command] = []
        self.remembered: dict[str, Any] = {}  # for the FeatureRecord

    def note(self, command: Command) -> None:
        """For a command that the caller is about to send itself."""
        self.sent.append(command)
        self._result.commands = self.sent
        self._log.touch()

    def run(self, command: Command) -> str:
        """Gives what the command wrote to stderr."""
        self.note(command)
        said = self._patiently(command).stderr.strip()
        self._log.touch()
        return said

    def _patiently(self, command: Command) -> Output:
        runner = self._cluster.runner
        for __ in attempts(_SECONDS_FOR_NEWS) if command.early else ():
            output = runner.attempt(command)
            if not output.code:
                return output
            if not any(complaint in output.text.lower() for complaint in command.early):
                raise failure(command, output)
        return runner.run(command)

    def attempt(self, command: Command) -> str:
        self.note(command)
        return self._cluster.runner.attempt(command).text

    def placed_jobs(self) -> Sequence[Placed]:
        return read_placed(self._cluster.runner)

    def preempt_modes(self) -> Mapping[str, str]:
        return read_preempt_modes(self._cluster.runner)

    def wait(self, faults: Callable[[], list[str]]) -> None:
        await_controller(faults, self._cluster.settings.reconfigure_timeout)

    def now(self) -> int:
        return int(time.time())

    def remember(self, field: str, value: object) -> None:
        self.remembered[field] = value

    def warn(self, name: str, text: str) -> None:
        self._result.warnings.append(Notice(name, (), text))
