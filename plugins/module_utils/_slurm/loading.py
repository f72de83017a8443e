"""Watching slurmctld load its files. It can take them, be slow, reject them, or die of them."""

from __future__ import annotations

import re
from collections.abc import Callable

from .._model.cluster import Facts
from .._model.errors import PolicyError, SlurmError
from .conf.reconfigure import RECONFIGURE
from .controller import await_controller
from .controller_log import ControllerLog
from .daemon import Daemon, controllers_up
from .runner import Runner
from .waiting import attempts

# With these, scontrol does not know what became of its request.
_NO_ANSWER = re.compile(r"timed out|Zero Bytes|Unable to contact|Communication|Connection|Broken pipe", re.I)
# While one process hands over to the next, there can be a moment in which neither is found.
_HANDOVER_SECONDS = 2


class NotLoaded(PolicyError):
    """slurmctld has rejected the files, or has died of them. Being slow is neither."""


class Loading:
    """One load of slurmctld's files. Make it just before the reconfigure, since it reads the log from then on."""

    def __init__(self, runner: Runner, daemon: Daemon, facts: Facts, timeout: int) -> None:
        self._runner, self._daemon, self._timeout = runner, daemon, timeout
        self._is_visible = bool(daemon.pid)  # not if it runs in a container, or on another host
        self.log = ControllerLog(facts.config)

    def reconfigure(self) -> None:
        """Ask slurmctld to load its files. If no answer comes, `wait` finds out what happened."""
        output = self._runner.attempt(RECONFIGURE)
        if output.code and not _NO_ANSWER.search(output.text):
            raise NotLoaded(f"scontrol said: {output.text}\n")

    def wait(self, faults_now: Callable[[], list[str]]) -> None:
        """Wait until slurmctld answers, and `faults_now` gives none.

        Raises NotLoaded as soon as the load has failed, and a SlurmError if it takes too long.
        """

        def faults_unless_failed() -> list[str]:
            self._raise_if_failed()
            return faults_now()

        try:
            await_controller(faults_unless_failed, self._timeout)
        except SlurmError:
            self._raise_if_failed()
            raise

    def _raise_if_failed(self) -> None:
        if self.log.has_failure() or self._has_died():
            raise NotLoaded("")

    def _has_died(self) -> bool:
        return self._is_visible and self._has_no_process() and not self._answers()

    def _has_no_process(self) -> bool:
        return not any(self._daemon.pid for __ in attempts(_HANDOVER_SECONDS))

    def _answers(self) -> bool:
        """A backup that answers in standby does not make up for the process that was here."""
        return bool(controllers_up(self._runner, primary_only=self._is_visible))

    def survives(self) -> bool:
        """Whether slurmctld answers again after a failed load. A process that is still there may be on its way out."""
        for __ in attempts(self._timeout):
            if self._answers():
                return True
            if self._has_no_process():
                return False
        return False
