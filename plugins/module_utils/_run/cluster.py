"""One cluster, opened for a run."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from .._host.controller import FOLDERS
from .._host.store import Store
from .._ledger.apply.usage_files import Books
from .._model.cluster import Live
from .._model.errors import InvalidPolicy, Problem, SlurmError
from .._model.names import lower
from .._model.settings import Settings
from .._slurm import files
from .._slurm.accounting import read_accounting
from .._slurm.conf.parsed import Conf, local_settings
from .._slurm.controller import read_facts, read_partitions, running_state
from .._slurm.daemon import Daemon
from .._slurm.runner import Runner


class Reading(NamedTuple):
    live: Live
    conf: Conf
    partitions: dict[str, dict[str, str]]  # every setting, as slurmctld shows it


def _state_dir(settings: Settings, state_save_location: str) -> str:
    return settings.state_dir or os.path.join(state_save_location, "slurm-policy")


class Cluster:
    def __init__(self, settings: Settings, write: bool = False) -> None:
        self.settings = settings
        self.runner = Runner(settings.bin_dir, settings.command_timeout)
        self._outlast_pause(write)
        self.facts = read_facts(self.runner)
        if settings.cluster and lower(settings.cluster) != self.facts.cluster:
            message = f"this host belongs to cluster {self.facts.cluster}, not {settings.cluster}. Check the inventory."
            raise InvalidPolicy([Problem(("cluster",), message)])
        location = self.facts.config["statesavelocation"]
        self.store = Store(_state_dir(settings, location), self.facts.cluster, settings.prefix)
        self.books = Books(self.store, location)

    def _outlast_pause(self, write: bool) -> None:
        """Wait for a run that has paused slurmctld. If it died and left slurmctld down, start that."""
        config = local_settings(self.settings.bin_dir)
        daemon = Daemon(self.runner, self.settings, config)
        if not config or daemon.pid:
            return
        location = config.get("statesavelocation", "/var/spool")
        store = Store(_state_dir(self.settings, location), lower(config.get("clustername", "")), self.settings.prefix)
        books = Books(store, location)
        if not books.stored().paused:
            return
        with store.locked(self.settings.lock_timeout, write):
            if daemon.pid or not books.stored().paused:
                return
            if not write:
                raise SlurmError("An interrupted run has left slurmctld stopped. A real run starts it again.")
            daemon.start()

    @contextmanager
    def locked(self, write: bool, token: str = "") -> Iterator[None]:
        with self.store.locked(self.settings.lock_timeout, write, token) as self.runner.inherited:
            try:
                yield
            finally:
                self.runner.inherited = ()

    def tidy(self, conf: Conf) -> None:
        files.sweep({self.store.folder, *FOLDERS, *map(os.path.dirname, (conf.path, *conf.files))})

    def read(self) -> Reading:
        live = read_accounting(self.runner, self.facts)
        conf = Conf.load(self.facts.config["slurm_conf"], self.facts.cluster, self.facts.version)
        partitions = read_partitions(self.runner)
        live = replace(live, objects={**live.objects, **conf.state()}, running=running_state(partitions))
        return Reading(live, conf, partitions)
