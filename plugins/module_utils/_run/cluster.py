"""One cluster, opened for a run."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from typing import NamedTuple

from .._host.cluster import open_cluster
from .._host.controller import FOLDERS
from .._ledger.apply.restart import outlast_restart
from .._ledger.apply.run import LedgerRun
from .._model.cluster import Live
from .._model.questions import Answers, Readers
from .._model.settings import Settings
from .._model.view import JOBS_WITH_SEVERAL_QOS, PARTITIONS, POLICY, SHARES, View
from .._slurm import files
from .._slurm.accounting import read_accounting
from .._slurm.conf.parsed import Conf
from .._slurm.controller import read_partitions, running_state
from .._slurm.history import read_jobs_with_several_qos
from .._slurm.queue import read_shares
from .._slurm.runner import Runner


class Reading(NamedTuple):
    live: Live
    conf: Conf
    partitions: dict[str, dict[str, str]]  # every setting, as slurmctld shows it


class Cluster:
    def __init__(self, settings: Settings, write: bool = False) -> None:
        self.settings = settings
        self.runner = Runner(settings.bin_dir, settings.command_timeout)
        outlast_restart(settings, self.runner, write)
        self.opened = open_cluster(settings, self.runner)
        self.facts, self.store, self.locked = self.opened.facts, self.opened.store, self.opened.locked
        self.ledger = LedgerRun(self.opened)

    def view(self, reading: Reading) -> View:
        readers: Readers = {
            POLICY: lambda: reading.live,
            PARTITIONS: lambda: reading.partitions,
            SHARES: lambda: read_shares(self.runner),
            JOBS_WITH_SEVERAL_QOS: lambda: read_jobs_with_several_qos(self.runner),
            **self.ledger.readers(),
        }
        return View(self.facts, int(time.time()), self.store.folder, Answers(readers))

    def tidy(self, conf: Conf) -> None:
        files.sweep({self.store.folder, *FOLDERS, *map(os.path.dirname, (conf.path, *conf.files))})

    def read(self) -> Reading:
        live = read_accounting(self.runner, self.facts)
        conf = Conf.load(self.facts.config["slurm_conf"], self.facts.cluster, self.facts.version)
        partitions = read_partitions(self.runner)
        live = replace(live, objects={**live.objects, **conf.state()}, running=running_state(partitions))
        return Reading(live, conf, partitions)
