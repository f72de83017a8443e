"""The one restart of slurmctld in which a batch of entries is applied, and the check that it took effect."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..._host.cluster import Cluster, state_dir
from ..._host.store import Store
from ..._model.cluster import RAW, Live
from ..._model.errors import SlurmError, listed
from ..._model.names import lower
from ..._model.objects import ASSOCIATION, QOS, ROOT, Key
from ..._model.settings import Settings
from ..._slurm.conf_reading import local_settings
from ..._slurm.controller import read_tres
from ..._slurm.daemon import Daemon, controllers_up
from ..._slurm.queue import read_jobs, read_shares
from ..._slurm.runner import Runner, reading
from ..._slurm.table import show
from ..decay import Clock
from ..journal import ASSOC_USAGE, USAGE_FILES, Journal
from ..plan import Item
from ..rewrite import Ids, Rewritten, rewritten
from ..rules import UsageRules
from ..usage_file import UsageFile
from .backups import Backups
from .history import read_clock
from .journal_files import JournalFiles
from .usage_files import UsageFiles

# File systems and hosts may round times, or differ a little in them.
_CLOCK_SLACK = 2


def outlast_restart(settings: Settings, runner: Runner, write: bool) -> None:
    """Wait for a run that has stopped slurmctld. If that run died and left slurmctld down, start it.

    slurmctld cannot be asked anything yet, so this goes by the host's slurm.conf.
    """
    config = local_settings(settings.bin_dir)
    daemon = Daemon(runner, settings, config)
    if not config or daemon.pid:
        return
    location = config.get("statesavelocation", "/var/spool")
    store = Store(state_dir(settings, location), lower(config.get("clustername", "")), settings.prefix)
    journal_files = JournalFiles(store, location)
    if not journal_files.is_restarting():
        return
    with store.locked(settings.lock_timeout, write):
        if daemon.pid or not journal_files.is_restarting():
            return
        if not write:
            raise SlurmError("An interrupted run has left slurmctld stopped. A real run starts it again.")
        daemon.start()


@reading("sacctmgr show")
def read_numbers(runner: Runner) -> tuple[Mapping[str, int], Mapping[str, int]]:
    """The ids of the QOS, and those of the TRES, by name."""
    qos = {row["Name"]: int(row["ID"]) for row in show(runner, ["qos"], ["Name", "ID"])}
    return qos, read_tres(runner)


class Restart:
    def __init__(self, cluster: Cluster) -> None:
        location = cluster.facts.config["statesavelocation"]
        self._cluster = cluster
        self._daemon = Daemon(cluster.runner, cluster.settings, cluster.facts.config)
        self._usage_files = UsageFiles(location)
        self._journal_files = JournalFiles(cluster.store, location)
        self._backups = Backups(cluster.store, location)
        # How far it has come. These are true after an error too.
        self.has_stopped = False
        self.backup = ""
        self.seconds: float | None = None

    def check(self) -> None:
        """All that can be known to fail beforehand. It changes nothing."""
        self._daemon.check()
        self._usage_files.check()

    def apply(self, journal: Journal, items: Sequence[Item], rules: UsageRules) -> None:
        self._require_no_other_controller()
        ids = self._read_ids(rules.live)
        busy = self._associations_with_jobs()
        journal = replace(journal, restarting=True)
        self._journal_files.save(journal)
        began = time.time()
        try:
            with self._daemon.stopped():
                self.has_stopped = True
                old = self._read_usage_saved_since(began)
                # slurmctld may have decayed usage since the preview.
                rules = replace(rules, clock=read_clock(self._cluster.facts), now=int(time.time()))
                self.backup = self._backups.make()
                new = {name: rewritten(name, old[name], items, rules, ids) for name in USAGE_FILES}
                self._replace_usage(journal, new)
        except SlurmError as error:
            if self.backup and not self._daemon.pid:
                raise SlurmError(f"{error} If its log blames the usage files: {self._where_the_backup_is()}") from None
            raise
        self.seconds = round(time.time() - began, 2)
        self._journal_files.settle()
        self._backups.drop_old()
        self._verify(new[ASSOC_USAGE], rules.clock, ids, busy)

    def _require_no_other_controller(self) -> None:
        others = controllers_up(self._cluster.runner)[1:]
        if others:
            raise SlurmError(
                f"slurmctld also runs on {listed(others)}, which would take over while this one is stopped. Put that "
                "host into the controller group, so that the ledger role stops it first. Usage is unchanged."
            )

    def _read_ids(self, live: Live) -> Ids:
        qos_ids, tres_ids = read_numbers(self._cluster.runner)
        rows = {key: int(number) for key, number in live.ids.items()}
        for name, qos_id in qos_ids.items():
            rows[Key(QOS, name)] = qos_id
        return Ids(rows, tres_ids)

    def _associations_with_jobs(self) -> set[str]:
        return {job.association for job in read_jobs(self._cluster.runner)}

    def _read_usage_saved_since(self, began: float) -> dict[str, UsageFile]:
        contents = {name: self._usage_files.read(name) for name in USAGE_FILES}
        if any(content.saved < began - _CLOCK_SLACK for content in contents.values()):
            raise SlurmError(
                "slurmctld did not save its usage as it stopped, so usage is unchanged. "
                f"Check {self._cluster.settings.prefix}stop_command."
            )
        return contents

    def _replace_usage(self, journal: Journal, new: Mapping[str, Rewritten]) -> None:
        """Stage, journal, rename: usage_files.py says why in this order."""
        for name in USAGE_FILES:
            self._usage_files.stage(name, new[name].content)
        intents = {name: new[name].moved.transfers for name in USAGE_FILES}
        self._journal_files.save(journal.with_intents(self._cluster.settings.owner, intents))
        for name in USAGE_FILES:
            if self._daemon.pid:
                raise SlurmError(
                    "Something else started slurmctld while usage was being edited. Prevent that, and run again."
                )
            self._usage_files.install(name)

    def _verify(self, written: Rewritten, clock: Clock, ids: Ids, busy_before: set[str]) -> None:
        """Before 25.05, slurmctld starts without a word, and with no usage at all, if it cannot read the file."""
        shares = read_shares(self._cluster.runner)
        busy = busy_before | self._associations_with_jobs()
        if read_clock(self._cluster.facts).last_reset != clock.last_reset:
            return
        least = clock.decay(time.time() + _CLOCK_SLACK - clock.last_tick)
        faults = []
        for key, expected in _raw_usage_written(written, ids).items():
            found = shares.get(key, {}).get(RAW, 0)
            may_grow = key == ROOT or str(ids.rows[key]) in busy  # its jobs have been adding to it
            if found < expected * least - 1 or (found > expected + 1 and not may_grow):
                faults.append(f"{key} has {found:.0f}, not {expected:.0f}")
        if faults:
            raise SlurmError(
                f"slurmctld does not hold the usage that was written: {listed(faults)}. {self._where_the_backup_is()}"
            )

    def _where_the_backup_is(self) -> str:
        return f"The files as they were are in {self.backup}; docs/ledger.md says how to restore them."


def _raw_usage_written(written: Rewritten, ids: Ids) -> dict[Key, float]:
    """Of each user's association that has changed, and of the whole cluster."""
    usage = {key: held[RAW] for key, held in written.moved.balances.items() if key.kind == ASSOCIATION}
    existing = {number for key, number in ids.rows.items() if key.kind != QOS}
    usage[ROOT] = sum(float(row.raw) for number, row in written.content.rows.items() if number in existing)
    return usage
