"""The journal on disk, and its copy beside Slurm's usage files.

The copy is backed up, restored and lost together with the usage files, so it says what those hold. The journal says
what the ledger believes. Where the two differ, one of them was restored without the other.
"""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from dataclasses import replace

from ..._host.store import Store
from ..._model.errors import StoreError, listed
from ..._slurm import files
from ..journal import FORMAT, JOURNAL_COPY, JOURNAL_FILE, Journal, Move
from .backups import Backups
from .usage_files import UsageFiles

_SEE = 'See "When the journal and the cluster disagree" in docs/ledger.md.'


class JournalFiles:
    def __init__(self, store: Store, state_save_location: str) -> None:
        self._store = store
        self._state_save_location = state_save_location
        self._path = os.path.join(store.folder, JOURNAL_FILE)
        self._copy = os.path.join(state_save_location, JOURNAL_COPY)
        self._usage_files = UsageFiles(state_save_location)
        self._backups = Backups(store, state_save_location)

    def is_restarting(self) -> bool:
        journal = self._read(self._path)
        return journal is not None and journal.restarting

    def load(self) -> Journal:
        """The journal as `settle` would leave it. This writes nothing."""
        staged = self._usage_files.staged()
        return _settled(self._checked(staged), staged)

    def settle(self) -> Journal:
        """Journal what has become of the intents. Only then may the staged files go, which are the evidence."""
        staged = self._usage_files.staged()
        stored = self._checked(staged)
        self._backups.add_missing_copies()
        journal = _settled(stored, staged)
        if journal != stored:
            self.save(journal)
        with self._store.io():
            self._usage_files.discard_staged(staged)
        return journal

    def save(self, journal: Journal) -> None:
        """The journal gets intents first and loses them last, so the two belong together wherever a run is killed."""
        if journal.intents or journal.restarting:
            self._store.write(self._path, journal.to_json())
            if journal.intents:
                self._write_copy(journal)
        else:
            self._write_copy(journal)
            self._store.write(self._path, journal.to_json())

    def _read(self, path: str) -> Journal | None:
        return self._store.read_of_cluster(path, FORMAT, Journal.from_json)

    def _has_copy(self) -> bool:
        with files.access_to(self._state_save_location):
            return os.path.exists(self._copy)

    def _read_copy(self) -> Journal | None:
        if not self._has_copy():
            return None
        with files.access_to(self._state_save_location):
            return self._read(self._copy)

    def _write_copy(self, journal: Journal) -> None:
        if not (journal.intents or journal.moves() or self._has_copy()):
            return  # usage was never changed
        content = self._store.encoded(replace(journal, restarting=False).to_json())
        try:
            with files.access_to(self._state_save_location):
                files.replace(self._copy, content)
        except OSError as error:
            raise StoreError(f"{self._copy} cannot be written: {error}. Make room there, and run as root.") from None

    def _checked(self, staged: Collection[str]) -> Journal:
        """The journal as it is stored. Raises StoreError unless it belongs to the usage files."""
        journal, copy = self._read(self._path), self._read_copy()
        in_usage = copy.settled(staged, now=0).moves() if copy else set()
        if journal is None:
            if in_usage or os.path.isdir(self._backups.folder):
                raise self._journal_is_missing()
            return Journal(self._store.cluster)
        if copy is None and journal.format == 1:
            return journal  # that format had no copy
        in_journal = journal.settled(staged, now=0).moves()
        # A run that was killed may have written its intents to the journal, and not yet to the copy.
        if in_usage == in_journal or in_usage == journal.moves():
            return journal
        if copy is None:
            raise self._copy_is_missing(in_journal)
        raise self._disagreement(in_journal, in_usage)

    def _journal_is_missing(self) -> StoreError:
        cure = f"Restore it from a backup, or empty the ledger and move {self._backups.folder} away."
        if self._has_copy():
            cure = f"Copy {self._copy} there."
        return StoreError(
            f"{self._path} is missing, though earlier runs have changed usage. Without it, each entry would be applied "
            f"again. {cure} {_SEE}"
        )

    def _copy_is_missing(self, in_journal: set[Move]) -> StoreError:
        return StoreError(
            f"{self._copy} is missing, though the journal has applied {_entries(in_journal)}. StateSaveLocation was "
            f"made anew or restored, so Slurm's usage may lack them. Nothing was changed. {_SEE}"
        )

    def _disagreement(self, in_journal: set[Move], in_usage: set[Move]) -> StoreError:
        only_in_usage, only_in_journal = in_usage - in_journal, in_journal - in_usage
        lines = [f"{self._path} does not belong to Slurm's usage: one of the two was restored without the other."]
        if only_in_usage:
            lines.append(f"The usage holds these entries, which the journal lacks: {_entries(only_in_usage)}.")
        if only_in_journal:
            lines.append(f"The journal has applied these entries, which the usage lacks: {_entries(only_in_journal)}.")
        lines.append(f"Nothing was changed. To go on from the usage as it is, copy {self._copy} over the journal.")
        return StoreError(" ".join([*lines, _SEE]))


def _settled(stored: Journal, staged: Collection[str]) -> Journal:
    return replace(stored.settled(staged, int(time.time())), restarting=False, format=FORMAT)


def _entries(moves: Collection[Move]) -> str:
    return listed(sorted({move.entry for move in moves}))
