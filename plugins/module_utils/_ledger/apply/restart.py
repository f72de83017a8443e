"""The one pause of slurmctld in which a batch of entries is applied, and the check that it took effect."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._model.cluster import RAW
from ..._model.errors import SlurmError, listed
from ..._model.objects import ASSOCIATION, QOS, ROOT, Key
from ..._run.cluster import Cluster
from ..._slurm.daemon import Daemon, controllers_up
from ..._slurm.history import read_clock, read_numbers
from ..._slurm.queue import read_jobs, read_shares
from ..journal import ASSOC_USAGE, BOOKS, Journal
from ..plan import Item
from ..pricing import Market
from ..transfers import Moved
from ..usage_file import UsageFile
from .usage_files import rewritten

# File systems and hosts may round times, or differ a little in them.
_CLOCK_SLACK = 2


class Pause:
    """`report` fills as it goes, so that it is true after an error too."""

    def __init__(self, cluster: Cluster, market: Market, report: dict[str, Any]) -> None:
        self._cluster = cluster
        self._books = cluster.books
        self._market = market
        self._report = report
        self._daemon = Daemon(cluster.runner, cluster.settings, cluster.facts.config)

    def check(self) -> None:
        """All that can be known to fail beforehand. It changes nothing."""
        self._daemon.check()
        self._books.prove()

    def apply(self, journal: Journal, items: Sequence[Item]) -> dict[str, Moved]:
        runner, live = self._cluster.runner, self._market.live
        others = controllers_up(runner)[1:]
        if others:
            raise SlurmError(
                f"slurmctld also runs on {listed(others)}, which would take over during the pause. Put that host into "
                "the controller group, so that the ledger role stops it first. Usage is unchanged."
            )
        qos, tres = read_numbers(runner)
        numbers = {
            **{key: int(number) for key, number in live.ids.items()},
            **{Key(QOS, name): qos[name] for name in qos},
        }
        busy = {job.association for job in read_jobs(runner)}
        self._books.save(replace(journal, paused=True))
        began = time.time()
        try:
            with self._daemon.paused():
                self._report["restarted"] = True
                content, results = self._edit(replace(journal, paused=True), items, numbers, tres, began)
        except SlurmError as error:
            if "backup" in self._report and not self._daemon.pid:
                raise SlurmError(f"{error} If its log blames the usage files: {self._where_the_backup_is()}") from None
            raise
        self._report["pause_seconds"] = round(time.time() - began, 2)
        self._books.load(write=True)
        self._books.drop_old_backups()
        self._verify(content, results[ASSOC_USAGE], numbers, busy)
        return results

    def _edit(
        self, journal: Journal, items: Sequence[Item], numbers: Mapping[Key, int], tres: Mapping[str, int], began: float
    ) -> tuple[UsageFile, dict[str, Moved]]:
        books = self._books
        old = {book: books.read(book) for book in BOOKS}
        if any(content.saved < began - _CLOCK_SLACK for content in old.values()):
            raise SlurmError(
                "slurmctld did not save its usage as it stopped, so usage is unchanged. "
                f"Check {self._cluster.settings.prefix}stop_command."
            )
        self._market = replace(self._market, clock=read_clock(self._cluster.facts), now=int(time.time()))
        self._report["backup"] = books.back_up()
        new = {book: rewritten(book, old[book], items, self._market, numbers, tres) for book in BOOKS}
        for book, (content, __) in new.items():
            books.stage(book, content)
        intents = {book: result.transfers for book, (__, result) in new.items()}
        books.save(replace(journal, intent_owner=self._cluster.settings.owner, intents=intents))
        for book in BOOKS:
            if self._daemon.pid:
                raise SlurmError(
                    "Something else started slurmctld during the pause. Stop that from happening, and run again."
                )
            books.install(book)
        return new[ASSOC_USAGE][0], {book: result for book, (__, result) in new.items()}

    def _verify(self, content: UsageFile, result: Moved, numbers: Mapping[Key, int], busy: set[str]) -> None:
        """Before 25.05, slurmctld starts without a word, and with no usage at all, if it cannot read the file."""
        runner, clock = self._cluster.runner, self._market.clock
        shares = read_shares(runner)
        busy = busy | {job.association for job in read_jobs(runner)}
        if read_clock(self._cluster.facts).last_reset != clock.last_reset:
            return
        least = clock.decay(time.time() + _CLOCK_SLACK - clock.last_tick)
        known = {number for key, number in numbers.items() if key.kind != QOS}
        expected = {key: held[RAW] for key, held in result.balances.items() if key.kind == ASSOCIATION}
        expected[ROOT] = sum(float(row.raw) for number, row in content.rows.items() if number in known)
        faults = []
        for key, raw in expected.items():
            found = shares.get(key, {}).get(RAW, 0)
            may_grow = key == ROOT or str(numbers[key]) in busy  # its jobs have been adding to it
            if found < raw * least - 1 or (found > raw + 1 and not may_grow):
                faults.append(f"{key} has {found:.0f}, not {raw:.0f}")
        if faults:
            raise SlurmError(
                f"slurmctld does not hold the usage that was written: {listed(faults)}. {self._where_the_backup_is()}"
            )

    def _where_the_backup_is(self) -> str:
        return f"The files as they were are in {self._report['backup']}; docs/ledger.md says how to restore them."
