"""Having slurmctld load the new slurm.conf. If slurmctld rejects it or dies of it, the old files go back."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from .._host.cluster import Cluster
from .._host.disk import files_of_this_host
from .._host.submit_script import restore_script
from .._model.errors import PolicyError, SlurmError
from .._model.objects import overlaid
from .._model.releases import RECONFIGURE_RESTARTS
from .._model.steps import Expected
from .._plan.on_demand import are_among
from .._preview.work import Batch, ConfWork
from .._slurm.accounting import read_on_demand
from .._slurm.conf.hooks import not_as_wanted
from .._slurm.conf.partition_line import running_state
from .._slurm.conf.reconfigure import RECONFIGURE, mismatches
from .._slurm.conf_files import install
from .._slurm.controller import read_config, read_partitions
from .._slurm.controller_log import ControllerLog
from .._slurm.daemon import Daemon
from .._slurm.loading import Loading, NotLoaded
from .sender import Sender

_WITHOUT_ANSWER = (
    "The new files stay, since slurmctld may only be slow. If it comes back, run again. If it does not, see its log."
)


class OldFilesAreBack(SlurmError):
    """slurmctld did not load the new files."""


class ConfLoader:
    def __init__(self, cluster: Cluster, work: ConfWork, sender: Sender) -> None:
        self._cluster, self._work, self._sender = cluster, work, sender
        self._daemon = Daemon(cluster.runner, cluster.settings, cluster.facts.config)

    def load(self, batch: Batch) -> None:
        cluster = self._cluster
        loading = Loading(cluster.runner, self._daemon, cluster.facts, cluster.settings.reconfigure_timeout)
        reconfigure, *updates = batch.commands
        try:
            self._sender.note(reconfigure)
            loading.reconfigure()
            if updates:
                loading.wait(lambda: self._faults({}))
            for command in updates:
                self._sender.run(command)
            loading.wait(lambda: self._faults(batch.expected))
        except NotLoaded as failure:
            raise self._go_back(loading, str(failure)) from None
        except SlurmError as error:
            raise SlurmError(f"{error} {_WITHOUT_ANSWER}") from None

    def _faults(self, expected: Expected) -> list[str]:
        """What slurm.conf has, and slurmctld does not show."""
        runner, work = self._cluster.runner, self._work
        partitions = read_partitions(runner)
        facts = self._cluster.facts
        own = {key: overlaid({}, values or {}) for key, values in expected.items()}
        running = dict(running_state(partitions, own, facts))
        if are_among(expected):
            running.update(read_on_demand(runner, facts).running)
        faults = mismatches(running, expected)
        if work.hooks:
            faults += not_as_wanted(replace(facts, config=read_config(runner)), work.hooks)
        faults += [f"partition {name} is missing" for name in work.coming if name not in partitions]
        return faults + [f"partition {name} is still there" for name in work.dropped if name in partitions]

    def _go_back(self, loading: Loading, answer: str) -> SlurmError:
        """Gives the error with which the run ends."""
        cause = f"slurmctld did not take the new slurm.conf. {answer}{loading.log.reason()}"
        try:
            install(self._work.reversal)
            if self._work.old_script:
                restore_script(self._work.old_script, files_of_this_host())
        except PolicyError as error:
            todo = "Undo the plan's diff by hand, and see that slurmctld runs."
            return SlurmError(f"{cause}\nThe old files could not be put back: {error} {todo}")
        outcome = self._reload() if loading.survives() else self._start()
        return OldFilesAreBack(f"{cause}\nThe old files are back. {outcome}")

    def _reload(self) -> str:
        if not RECONFIGURE_RESTARTS.holds_on(self._cluster.facts.version):
            # Such a slurmctld loads what it can before it reports an error.
            with contextlib.suppress(SlurmError):
                self._sender.attempt(RECONFIGURE)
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
