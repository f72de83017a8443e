"""The journal on disk, and the edit of Slurm's usage files, exactly once.

Each new file is staged beside the old one, the intent is journalled, and then the file is renamed into place. So after
a crash, a staged file's presence says that its rename did not happen, even if slurmctld has run since.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._ledger.journal import BOOKS, FORMAT, Amounts, Journal
from .._ledger.plan import Item
from .._ledger.pricing import Market
from .._ledger.transfers import Moved, moved
from .._model.cluster import RAW, WALL
from .._model.errors import SlurmError, StoreError
from .._model.objects import Key
from .._slurm import files
from .._slurm.usage_file import Row, UsageFile
from .store import Store, unique_name

# Slurm itself removes files that end in .new.
_STAGED = ".slurm-policy-staged"
_KEPT_BACKUPS = 20


class Books:
    def __init__(self, store: Store, state_save_location: str) -> None:
        self._store = store
        self._folder = state_save_location
        self._journal = os.path.join(store.folder, "journal.json")
        self._backups = os.path.join(store.folder, "usage-backups")

    def _path(self, book: str) -> str:
        return os.path.join(self._folder, book)

    def _staged(self) -> list[str]:
        return [book for book in BOOKS if os.path.lexists(self._path(book) + _STAGED)]

    def stored(self) -> Journal:
        journal = self._store.read_of_cluster(self._journal, FORMAT, Journal.from_json)
        if journal is None and os.path.isdir(self._backups):
            raise StoreError(
                f"{self._journal} is missing, though earlier runs have changed usage. Without it, each entry would be "
                f"applied again. Restore it from a backup, or empty the ledger and move {self._backups} away."
            )
        return journal or Journal(self._store.cluster)

    def load(self, write: bool) -> Journal:
        """The journal, with open intents settled. With `write`, leftovers are journalled as not applied, then go."""
        stored, staged = self.stored(), self._staged()
        journal = replace(stored.settled(staged, int(time.time())), paused=False)
        if write and journal != stored:
            self.save(journal)
        with self._store.io():
            for book in staged if write else ():
                os.unlink(self._path(book) + _STAGED)
        return journal

    def save(self, journal: Journal) -> None:
        self._store.write(self._journal, journal.to_json())

    def read(self, book: str) -> UsageFile:
        try:
            with open(self._path(book), "rb") as file:
                return UsageFile.parse(file.read(), self._path(book))
        except OSError as error:
            raise SlurmError(f"{self._path(book)} cannot be read: {error.strerror}. Run as root.") from None

    def prove(self) -> None:
        """Before the pause: the files can be understood and replaced. A new slurmctld has none until it first saves."""
        for book in BOOKS:
            if os.path.exists(self._path(book)):
                self.read(book)
        if not os.access(self._folder, os.W_OK):
            raise SlurmError(f"This user cannot write to {self._folder}. Run as root, or as SlurmUser.")

    def back_up(self) -> str:
        folder = os.path.join(self._backups, unique_name())
        with self._store.io():
            os.makedirs(folder, mode=0o700)
            for path in (*map(self._path, BOOKS), self._journal):
                with open(path, "rb") as file:
                    files.stage(os.path.join(folder, os.path.basename(path)), file.read(), like=path)
            files.sync_folder(folder)
        return folder

    def drop_old_backups(self) -> None:
        with contextlib.suppress(OSError):
            for name in sorted(os.listdir(self._backups))[:-_KEPT_BACKUPS]:
                shutil.rmtree(os.path.join(self._backups, name))

    def stage(self, book: str, content: UsageFile) -> None:
        try:
            files.stage(self._path(book) + _STAGED, content.to_bytes(), like=self._path(book))
            files.sync_folder(self._folder)
        except OSError as error:
            raise SlurmError(
                f"No new {book} could be written to {self._folder}, so usage is unchanged: {error}"
            ) from None

    def install(self, book: str) -> None:
        try:
            os.rename(self._path(book) + _STAGED, self._path(book))
            files.sync_folder(self._folder)
        except OSError as error:
            raise SlurmError(f"{self._path(book)} could not be replaced: {error}. Run again.") from None


def rewritten(
    book: str,
    old: UsageFile,
    items: Sequence[Item],
    market: Market,
    numbers: Mapping[Key, int],
    tres: Mapping[str, int],
) -> tuple[UsageFile, Moved]:
    """A book with the open entries applied. `numbers` has the ids of associations and QOS, `tres` those of TRES."""
    names = {number: name for name, number in tres.items()}

    def balance(key: Key) -> Amounts | None:
        if key not in numbers:
            return None
        row = old.rows.get(numbers[key], Row())
        seconds = {names.get(number, str(number)): value for number, value in row.tres_seconds.items()}
        return {RAW: float(row.raw), WALL: row.wall, **seconds}

    result = moved(items, book, market, balance)
    rows = dict(old.rows)
    for key, held in result.balances.items():
        seconds = {tres.get(name) or int(name): value for name, value in held.items() if name not in (RAW, WALL)}
        rows[numbers[key]] = Row.of(held[RAW], seconds, held[WALL])
    return replace(old, rows=rows), result
