"""The ledger's part of a run: it answers the ledger's questions, and carries out a preview."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ..._host.cluster import Cluster
from ..._model.questions import Readers
from ..._slurm.controller import read_config
from ..decay import Clock
from ..entries import LIMIT, USAGE
from ..journal import Journal
from ..preview import LedgerPreview
from ..questions import DECAY_CLOCK, JOB_RUNS, JOURNAL, RENAMES
from ..report import LedgerReport
from .history import read_clock, read_renames, read_runs_of
from .journal_files import JournalFiles
from .restart import Restart


class LedgerRun:
    """All of it is called under the lock. A run calls either `before_policy` or `apply`, and never both."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._journal_files = JournalFiles(cluster.store, cluster.facts.config["statesavelocation"])
        self._restart = Restart(cluster)
        self._report: LedgerReport | None = None
        self._recovered: Journal | None = None

    @property
    def report(self) -> LedgerReport | None:
        """What has been done so far, after an error too. None until a preview has been handed in."""
        if self._report is None:
            return None
        restart = self._restart
        return replace(
            self._report, restarted=restart.has_stopped, backup=restart.backup, restart_seconds=restart.seconds
        )

    def readers(self) -> Readers:
        runner = self._cluster.runner
        return {
            JOURNAL: lambda: self._recovered or self._journal_files.load(),
            DECAY_CLOCK: self._read_clock,
            JOB_RUNS: partial(read_runs_of, runner),
            RENAMES: partial(read_renames, runner),
        }

    def _read_clock(self) -> Clock:
        # The run that held the lock before may have restarted slurmctld since the facts were read.
        config = read_config(self._cluster.runner)
        return read_clock(replace(self._cluster.facts, config=config))

    def recover(self) -> None:
        """Finish what an interrupted run has left. A real run does this before it plans."""
        self._recovered = self._journal_files.settle()

    def check(self, preview: LedgerPreview) -> None:
        """Raises SlurmError if the restart is known to fail. It changes nothing."""
        self._report = preview.report
        if preview.restarts and self._cluster.settings.allow_restart:
            self._restart.check()

    def before_policy(self, preview: LedgerPreview) -> None:
        """Journal the entries with method limit, which the policy applies, and the prices of the others."""
        self._report = preview.report
        journal = preview.ledger.plan.journal_before_policy(preview.now)
        if journal != preview.ledger.stored:
            self._journal_files.save(journal)
        self._report = preview.report.with_done(LIMIT)

    def apply(self, preview: LedgerPreview) -> None:
        """Apply and reverse the entries with method usage."""
        self._report = preview.report
        plan, estimate = preview.ledger.plan, preview.estimate
        journal = plan.journal_before_usage()
        if estimate is None:
            if journal != preview.ledger.stored:
                self._journal_files.save(journal)
        elif estimate.changes_usage:
            self._restart.apply(journal, estimate.items, estimate.rules)
        else:
            # These intents have no staged files, so they are settled as done.
            intents = {usage_file: moved.transfers for usage_file, moved in estimate.by_file.items()}
            self._journal_files.save(journal.with_intents(plan.owner, intents))
            self._journal_files.settle()
        self._report = preview.report.with_done(USAGE)
