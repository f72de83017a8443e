"""Noting a run in the history. All of it is called under the lock."""

from __future__ import annotations

import contextlib
import os
import pwd
import time
from dataclasses import replace

from .._history.run import APPLIED, CLOCK_SLACK, FAILED, Run
from .._host.cluster import Cluster
from .._host.history_log import HistoryLog
from .._host.store import unique_name
from .._ledger.questions import JOURNAL
from .._ledger.report import LedgerReport
from .._model.errors import PolicyError
from .._model.view import View
from .._plan.on_demand import are_among, widened
from .._preview.preview import Preview
from .._preview.request import Request
from .._slurm.transactions import read_newest_transaction


def settled(run: Run, view: View) -> Run:
    if are_among(change.key for change in run.changes):
        view = widened(view, {change.key: change.after for change in run.changes})
    return run.settled(view.live.objects, view.ask(JOURNAL) if run.entries else None)


class Recorder:
    def __init__(self, cluster: Cluster) -> None:
        self._runner, self._log = cluster.runner, HistoryLog(cluster.store)

    def settle(self, view: View) -> None:
        """Log an earlier run that did not come to its end, before this one changes what it has left."""
        if run := self._log.open_run():
            self._log.close(settled(run, view))

    def begin(self, request: Request, preview: Preview, method: str) -> None:
        """`method` is that of the ledger's entries which this part of a run applies."""
        now, actor = int(time.time()), pwd.getpwuid(os.geteuid()).pw_name
        report = preview.ledger.report if preview.ledger else LedgerReport()
        own = replace(report, entries=tuple(item for item in report.entries if item.is_open and item.method == method))
        ledger = own.with_done(method).to_json()
        run = Run(
            id=unique_name(),
            began=now,
            who=request.author.get("who", ""),
            login=os.environ.get("SUDO_USER") or actor,
            actor=actor,
            commit=request.author.get("commit", ""),
            owner=request.owner or "",
            plan_id=request.author.get("plan_id") or str(preview.plan_id),
            changes=preview.changes,
            entries=ledger["entries"],
            usage=ledger["usage"] if request.usage_only else (),
            after_transaction=read_newest_transaction(self._runner, now - CLOCK_SLACK),
        )
        self._log.keep_open(run)

    def end(self) -> None:
        if run := self._log.open_run():
            last = read_newest_transaction(self._runner, run.began - CLOCK_SLACK)
            self._log.close(replace(run, outcome=APPLIED, ended=int(time.time()), last_transaction=last))

    def fail(self) -> None:
        """Slurm may not answer now, so the next run finds out how far this one has come."""
        with contextlib.suppress(PolicyError):  # the first error says more
            if run := self._log.open_run():
                self._log.keep_open(replace(run, outcome=FAILED))
                last = read_newest_transaction(self._runner, run.began - CLOCK_SLACK)
                self._log.keep_open(replace(run, outcome=FAILED, last_transaction=last))
