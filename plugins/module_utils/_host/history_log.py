"""The history's files in the state directory.

history.jsonl has a line for each run. A run that is under way stands in a file of its own, and moves into the log as it
ends. So no run reads the log, and the next one finds a run that was killed.
"""

from __future__ import annotations

import contextlib
import json
import os
from dataclasses import replace

from .._history.run import FORMAT, Run
from .._model.errors import StoreError
from .store import Store


class HistoryLog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.path = os.path.join(store.folder, "history.jsonl")
        self._open = os.path.join(store.folder, "history-open.json")

    def open_run(self) -> Run | None:
        """Its `ended` is its last sign of life."""
        data = self._store.read(self._open, FORMAT)
        if data is None:
            return None
        try:
            return replace(Run.from_json(data), ended=int(os.stat(self._open).st_mtime))
        except (KeyError, TypeError, ValueError) as error:
            raise self._store.damaged(self._open, error) from None

    def keep_open(self, run: Run) -> None:
        self._store.write(self._open, run.to_json())

    def touch(self) -> None:
        with contextlib.suppress(OSError):
            os.utime(self._open)

    def close(self, run: Run) -> None:
        with self._store.io():
            with open(os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "rb+") as file:
                size = file.seek(0, os.SEEK_END)
                is_torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"  # by a crash or a full disk
                file.write((b"\n" if is_torn else b"") + self._store.encoded(run.to_json()))
                file.flush()
                os.fsync(file.fileno())
            os.unlink(self._open)

    def runs(self) -> tuple[list[Run], list[int]]:
        """Also gives the numbers of the lines that are damaged."""
        runs: dict[str, Run] = {}
        damaged = []
        with self._store.io(), contextlib.suppress(FileNotFoundError), open(self.path, "rb") as file:
            for number, line in enumerate(file, start=1):
                try:
                    run = self._parsed(line)
                except (KeyError, TypeError, ValueError):
                    damaged.append(number)
                else:
                    runs.setdefault(run.id, run)  # one that was killed just after its line was written has two
        return list(runs.values()), damaged

    def _parsed(self, line: bytes) -> Run:
        data = json.loads(line)
        if data["format"] > FORMAT:
            raise StoreError(
                f"{self.path} has format {data['format']}, from a newer hpc_policy.slurm. Upgrade the collection."
            )
        return Run.from_json(data)
