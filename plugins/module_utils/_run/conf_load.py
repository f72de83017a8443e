"""Installing slurm.conf and having slurmctld load it. If slurmctld rejects it or dies of it, the old files go back."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._features.node_limits.install.old_script import OldScript
from .._model.command import Command
from .._model.errors import PolicyError, SlurmError
from .._model.objects import State
from .._model.releases import RECONFIGURE_RESTARTS
from .._slurm.conf.edit import Replacements, install
from .._slurm.controller import RECONFIGURE, mismatches, read_partitions, running_state
from .._slurm.controller_log import ControllerLog
from .._slurm.daemon import Daemon
from .._slurm.loading import Loading, NotLoaded
from .cluster import Cluster

_WITHOUT_ANSWER = (
    "The new files stay, since slurmctld may only be slow. If it comes back, run again. If it does not, see its log."
)


class OldFiles(NamedTuple):
    """What slurmctld reads, as it was before the run."""

    conf: Replacements
    script: OldScript | None  # None if the run leaves job_submit.lua alone

    @classmethod
    def from_json(cls, data: Sequence[Any]) -> OldFiles:
        conf, script = data
        return cls(conf, script and OldScript(*script))


class Restored(SlurmError):
    """slurmctld did not load the new files, and the old ones are back."""


class ConfLoader:
    def __init__(self, cluster: Cluster, note: Callable[[Command], None]) -> None:
        self._cluster, self._runner, self._note = cluster, cluster.runner, note
        self._daemon = Daemon(cluster.runner, cluster.settings, cluster.facts.config)

    def load(
        self, commands: Sequence[Command], partitions: State, unloaded: Callable[[], list[str]], old: OldFiles
    ) -> None:
        """The first command is the reconfigure. Then slurmctld must show `partitions`, and nothing be `unloaded`."""
        cluster, runner = self._cluster, self._runner
        loading = Loading(runner, self._daemon, cluster.facts, cluster.settings.reconfigure_timeout)

        def faults(expected: State) -> list[str]:
            return [*mismatches(running_state(read_partitions(runner)), expected), *unloaded()]

        try:
            self._note(RECONFIGURE)
            loading.reconfigure()
            if commands[1:]:
                loading.wait(lambda: faults({}))
            for command in commands[1:]:
                self._note(command)
                runner.run(command)
            loading.wait(lambda: faults(partitions))
        except NotLoaded as failure:
            raise self._go_back(loading, str(failure), old) from None
        except SlurmError as error:
            raise SlurmError(f"{error} {_WITHOUT_ANSWER}") from None

    def _go_back(self, loading: Loading, answer: str, old: OldFiles) -> SlurmError:
        """Gives the error with which the run ends."""
        cause = f"slurmctld did not take the new slurm.conf. {answer}{loading.log.reason()}"
        try:
            install(old.conf)
            if old.script:
                old.script.restore()
        except PolicyError as error:
            todo = "Undo the plan's diff by hand, and see that slurmctld runs."
            return SlurmError(f"{cause}\nThe old files could not be put back: {error} {todo}")
        outcome = self._reload() if loading.survives() else self._start()
        return Restored(f"{cause}\nThe old files are back. {outcome}")

    def _reload(self) -> str:
        if not RECONFIGURE_RESTARTS.holds_on(self._cluster.facts.version):
            # Such a slurmctld loads what it can before it reports an error.
            self._note(RECONFIGURE)
            with contextlib.suppress(SlurmError):
                self._runner.attempt(RECONFIGURE)
        return "slurmctld runs on as before."

    def _start(self) -> str:
        settings = self._cluster.settings
        if not settings.allow_restart:
            return (
                f"slurmctld is DOWN: start it now. With {settings.prefix}allow_restart, the run would have done that."
            )
        log = ControllerLog(self._cluster.facts.config)
        try:
            self._daemon.start(has_failed=log.has_failure)
        except SlurmError as error:
            return (
                f"slurmctld is DOWN, and does not start from them either. {error} {log.reason()}\n"
                "Look for an edit that it had not loaded before this run. Mend that, and start slurmctld."
            )
        return "slurmctld had died, and was started again."
