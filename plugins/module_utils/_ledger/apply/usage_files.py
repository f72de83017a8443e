"""The edit of Slurm's usage files, exactly once, and their backups.

Each new file is staged beside the old one, the intent is journalled, and then the file is renamed into place. So after
a crash, a staged file's presence says that its rename did not happen, even if slurmctld has run since.
"""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..._host.store import Store, unique_name, unique_names_in
from ..._model.cluster import RAW, WALL
from ..._model.errors import SlurmError
from ..._model.objects import Key
from ..._slurm import files
from ..journal import BOOKS, FORMAT, Amounts, Journal
from ..plan import Item
from ..pricing import Market
from ..transfers import Moved, moved
from ..usage_file import Row, UsageFile
from .journal_files import COPY, JOURNAL, JournalFiles

# Slurm itself removes files that end in .new.
_STAGED = ".slurm-policy-staged"
_KEPT_BACKUPS = 20


class Books:
    def __init__(self, store: Store, state_save_location: str) -> None:
        self._store = store
        self._folder = state_save_location
        self._journal = JournalFiles(store, state_save_location)
        self._backups = os.path.join(store.folder, "usage-backups")

    def _path(self, book: str) -> str:
        return os.path.join(self._folder, book)

    def _staged(self) -> list[str]:
        with files.access_to(self._folder):
            return [book for book in BOOKS if os.path.lexists(self._path(book) + _STAGED)]

    def stored(self) -> Journal:
        return self._journal.read() or Journal(self._store.cluster)

    def load(self, write: bool) -> Journal:
        """The journal, with open intents settled. With `write`, leftovers are journalled as not applied, then go."""
        staged = self._staged()
        stored = self._journal.checked(staged, self._backups)
        journal = replace(stored.settled(staged, int(time.time())), paused=False, format=FORMAT)
        if not write:
            return journal
        self._complete_backups()
        if journal != stored:
            self.save(journal)
        with self._store.io(), files.access_to(self._folder):
            for book in staged:
                os.unlink(self._path(book) + _STAGED)
        return journal

    def save(self, journal: Journal) -> None:
        self._journal.write(journal)

    def read(self, book: str) -> UsageFile:
        try:
            with files.access_to(self._folder), open(self._path(book), "rb") as file:
                return UsageFile.parse(file.read(), self._path(book))
        except OSError as error:
            raise SlurmError(f"{self._path(book)} cannot be read: {error.strerror}. Run as root.") from None

    def prove(self) -> None:
        """Before the pause: the files can be understood and replaced. A new slurmctld has none until it first saves."""
        with files.access_to(self._folder):
            for book in BOOKS:
                if os.path.exists(self._path(book)):
                    self.read(book)
            if not os.access(self._folder, os.W_OK, effective_ids=True):
                raise SlurmError(
                    f"This user cannot write to {self._folder}. Run as root, or as SlurmUser. On NFS with root_squash, "
                    "that folder must belong to SlurmUser."
                )

    def back_up(self) -> str:
        folder = os.path.join(self._backups, unique_name())
        with self._store.io():
            os.makedirs(folder, mode=0o700)
            for book in BOOKS:
                with files.access_to(self._folder), open(self._path(book), "rb") as file:
                    content, model = file.read(), os.stat(file.fileno())
                _write_backup(os.path.join(folder, book), content, model)
            with open(self._journal.path, "rb") as file:
                content = file.read()
            _write_backup(os.path.join(folder, COPY), content, model)
            _write_backup(os.path.join(folder, JOURNAL), content, os.stat(self._journal.path))
            files.sync_folder(folder)
        return folder

    def _complete_backups(self) -> None:
        """Those of format 1 lack the journal's copy. Restoring one would leave a newer copy beside older usage."""
        with self._store.io():
            for name in unique_names_in(self._backups):
                journal, copy = (os.path.join(self._backups, name, file) for file in (JOURNAL, COPY))
                if os.path.exists(journal) and not os.path.exists(copy):
                    with open(journal, "rb") as file:
                        files.replace(copy, file.read())

    def drop_old_backups(self) -> None:
        """A folder stays if somebody has put another file into it."""
        for name in unique_names_in(self._backups)[:-_KEPT_BACKUPS]:
            folder = os.path.join(self._backups, name)
            for file in (*BOOKS, JOURNAL, COPY):
                with contextlib.suppress(OSError):
                    os.unlink(os.path.join(folder, file))
            with contextlib.suppress(OSError):
                os.rmdir(folder)

    def stage(self, book: str, content: UsageFile) -> None:
        try:
            with files.access_to(self._folder):
                files.stage(self._path(book) + _STAGED, content.to_bytes(), like=self._path(book))
                files.sync_folder(self._folder)
        except OSError as error:
            raise SlurmError(
                f"No new {book} could be written to {self._folder}, so usage is unchanged: {error}"
            ) from None

    def install(self, book: str) -> None:
        try:
            with files.access_to(self._folder):
                os.rename(self._path(book) + _STAGED, self._path(book))
                files.sync_folder(self._folder)
        except OSError as error:
            raise SlurmError(f"{self._path(book)} could not be replaced: {error}. Run again.") from None


def _write_backup(path: str, content: bytes, model: os.stat_result) -> None:
    """With the owner and the mode that `cp -p` is to restore."""
    files.stage(path, content, like="", mode=stat.S_IMODE(model.st_mode))
    with contextlib.suppress(PermissionError):  # under root_squash, where it is restored as SlurmUser anyway
        os.chown(path, model.st_uid, model.st_gid)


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
