"""The journal on disk, and its copy beside Slurm's usage files.

The copy is backed up, restored and lost together with the usage files, so it says what those hold. The journal says
what the ledger believes. Where the two differ, one of them was restored without the other.
"""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import replace

from ..._host.store import Store
from ..._model.errors import StoreError, listed
from ..._slurm import files
from ..journal import FORMAT, Journal, Move

JOURNAL = "journal.json"
# It ends like assoc_usage and qos_usage, so that `cp *_usage` takes all three.
COPY = "slurm_policy_usage"
_SEE = 'See "When the journal and the cluster disagree" in docs/ledger.md.'


class JournalFiles:
    def __init__(self, store: Store, state_save_location: str) -> None:
        self._store = store
        self._folder = state_save_location
        self.path = os.path.join(store.folder, JOURNAL)
        self._copy = os.path.join(state_save_location, COPY)

    def read(self) -> Journal | None:
        return self._store.read_of_cluster(self.path, FORMAT, Journal.from_json)

    def _has_copy(self) -> bool:
        with files.access_to(self._folder):
            return os.path.exists(self._copy)

    def _read_copy(self) -> Journal | None:
        if not self._has_copy():
            return None
        with files.access_to(self._folder):
            return self._store.read_of_cluster(self._copy, FORMAT, Journal.from_json)

    def checked(self, staged: Collection[str], backups: str) -> Journal:
        """The journal as it is stored. Raises StoreError unless it belongs to the usage files."""
        journal, copy = self.read(), self._read_copy()
        held = copy.settled(staged, 0).moves() if copy else set()
        if journal is None:
            if held or os.path.isdir(backups):
                raise self._missing(backups)
            return Journal(self._store.cluster)
        if copy is None and journal.format == 1:
            return journal  # that format had no copy
        # A run that was killed may have written its intents to the journal, and not yet to the copy.
        booked = journal.settled(staged, 0).moves()
        if held in (booked, journal.moves()):
            return journal
        if copy is None:
            raise StoreError(
                f"{self._copy} is missing, though the journal has applied {_names(booked)}. StateSaveLocation was made "
                f"anew or restored, so Slurm's usage may lack them. Nothing was changed. {_SEE}"
            )
        lines = [f"{self.path} does not belong to Slurm's usage: one of the two was restored without the other."]
        if held - booked:
            lines.append(f"The usage holds these entries, which the journal lacks: {_names(held - booked)}.")
        if booked - held:
            lines.append(f"The journal has applied these entries, which the usage lacks: {_names(booked - held)}.")
        lines.append(f"Nothing was changed. To go on from the usage as it is, copy {self._copy} over the journal.")
        raise StoreError(" ".join([*lines, _SEE]))

    def _missing(self, backups: str) -> StoreError:
        cure = f"Restore it from a backup, or empty the ledger and move {backups} away."
        if self._has_copy():
            cure = f"Copy {self._copy} there."
        return StoreError(
            f"{self.path} is missing, though earlier runs have changed usage. Without it, each entry would be applied "
            f"again. {cure} {_SEE}"
        )

    def write(self, journal: Journal) -> None:
        """The journal gets intents first and loses them last, so the two belong together wherever a run is killed."""
        if journal.intents or journal.paused:
            self._store.write(self.path, journal.to_json())
            if journal.intents:
                self._write_copy(journal)
        else:
            self._write_copy(journal)
            self._store.write(self.path, journal.to_json())

    def _write_copy(self, journal: Journal) -> None:
        if not (journal.intents or journal.moves() or self._has_copy()):
            return  # usage was never changed
        try:
            with files.access_to(self._folder):
                files.replace(self._copy, self._store.encoded(replace(journal, paused=False).to_json()))
        except OSError as error:
            raise StoreError(f"{self._copy} cannot be written: {error}. Make room there, and run as root.") from None


def _names(moves: Collection[Move]) -> str:
    return listed(sorted({move.entry for move in moves}))
