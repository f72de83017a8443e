"""One cluster, opened for a run on its first controller."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .._model.cluster import Facts
from .._model.errors import InvalidPolicy, Problem
from .._model.names import lower
from .._model.settings import Settings
from .._slurm.controller import read_facts
from .._slurm.runner import Runner
from .store import Store


def state_dir(settings: Settings, state_save_location: str) -> str:
    return settings.state_dir or os.path.join(state_save_location, "slurm-policy")


@dataclass(frozen=True)
class Cluster:
    settings: Settings
    runner: Runner
    facts: Facts
    store: Store

    @contextmanager
    def locked(self, write: bool, token: str = "") -> Iterator[None]:
        with self.store.locked(self.settings.lock_timeout, write, token) as descriptors:
            self.runner.inherited = descriptors
            try:
                yield
            finally:
                self.runner.inherited = ()


def open_cluster(settings: Settings, runner: Runner) -> Cluster:
    facts = read_facts(runner)
    if settings.cluster and lower(settings.cluster) != facts.cluster:
        message = f"this host belongs to cluster {facts.cluster}, not {settings.cluster}. Check the inventory."
        raise InvalidPolicy([Problem(("cluster",), message)])
    folder = state_dir(settings, facts.config["statesavelocation"])
    return Cluster(settings, runner, facts, Store(folder, facts.cluster, settings.prefix))
