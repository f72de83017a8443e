"""One cluster, opened for a run."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from .._model.cluster import Live
from .._model.errors import InvalidPolicy, Problem
from .._model.names import lower
from .._model.settings import Settings
from .._slurm.accounting import read_accounting
from .._slurm.conf import Conf
from .._slurm.controller import read_facts, read_partitions, running_state
from .._slurm.runner import Runner
from .store import Store


class Reading(NamedTuple):
    live: Live
    conf: Conf
    partitions: dict[str, dict[str, str]]  # every setting, as slurmctld shows it


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.runner = Runner(settings.bin_dir, settings.command_timeout)
        self.facts = read_facts(self.runner)
        if settings.cluster and lower(settings.cluster) != self.facts.cluster:
            message = f"this host belongs to cluster {self.facts.cluster}, not {settings.cluster}. Check the inventory."
            raise InvalidPolicy([Problem(("cluster",), message)])
        usual = os.path.join(self.facts.config["statesavelocation"], "slurm-policy")
        self.store = Store(settings.state_dir or usual, self.facts.cluster)

    @contextmanager
    def locked(self, write: bool, token: str = "") -> Iterator[None]:
        with self.store.locked(self.settings.lock_timeout, write, token) as self.runner.inherited:
            try:
                yield
            finally:
                self.runner.inherited = ()

    def read(self) -> Reading:
        live = read_accounting(self.runner, self.facts)
        conf = Conf.load(self.facts.config["slurm_conf"], self.facts.cluster)
        partitions = read_partitions(self.runner)
        live = replace(live, objects={**live.objects, **conf.state()}, running=running_state(partitions))
        return Reading(live, conf, partitions)
