"""hosts.json: the hosts that were seen to have no slurm.conf of their own, and no files of a feature.

A run that leaves slurm.conf as it is need not look at them again. The file only saves time, so it may be lost.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable

from .._model.errors import StoreError
from .disk import unlink
from .store import Store

_FORMAT = 1


class BareHosts:
    """They are kept by topic, which names what the run has looked for."""

    def __init__(self, store: Store) -> None:
        self._store, self._path = store, os.path.join(store.folder, "hosts.json")

    def of(self, topic: str) -> set[str]:
        return set(self._by_topic().get(topic, ()))

    def update(self, topic: str, looked_at: Iterable[str], bare: Iterable[str]) -> None:
        known = self._by_topic()
        hosts = sorted(set(known.get(topic, ())).difference(looked_at).union(bare))
        if hosts != known.get(topic, []):
            data = {"format": _FORMAT, "cluster": self._store.cluster, "bare": {**known, topic: hosts}}
            self._store.write(self._path, data)

    def forget(self) -> None:
        unlink([self._path])

    def _by_topic(self) -> dict[str, list[str]]:
        with contextlib.suppress(StoreError):
            return self._store.read_of_cluster(self._path, _FORMAT, lambda data: dict(data["bare"])) or {}
        return {}
