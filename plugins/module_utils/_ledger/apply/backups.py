"""A backup for each restart: a folder with the usage files, the journal and the journal's copy, as they were."""

from __future__ import annotations

import contextlib
import os
import stat

from ..._host.store import Store, unique_name, unique_names_in
from ..._slurm import files
from ..journal import JOURNAL_COPY, JOURNAL_FILE, USAGE_FILES

_KEPT = 20


class Backups:
    def __init__(self, store: Store, state_save_location: str) -> None:
        self._store = store
        self._state_save_location = state_save_location
        self.folder = os.path.join(store.folder, "usage-backups")

    def make(self) -> str:
        """Returns the new backup's folder."""
        backup = os.path.join(self.folder, unique_name())
        with self._store.io():
            os.makedirs(backup, mode=0o700)
            for name in USAGE_FILES:
                with files.access_to(self._state_save_location):
                    content, usage_status = _read(os.path.join(self._state_save_location, name))
                _write(os.path.join(backup, name), content, usage_status)
            journal, journal_status = _read(os.path.join(self._store.folder, JOURNAL_FILE))
            _write(os.path.join(backup, JOURNAL_COPY), journal, usage_status)
            _write(os.path.join(backup, JOURNAL_FILE), journal, journal_status)
            files.sync_folder(backup)
        return backup

    def add_missing_copies(self) -> None:
        """Backups of format 1 lack the journal's copy. Restoring one would leave a newer copy beside older usage."""
        with self._store.io():
            for backup in self._oldest_first():
                journal, copy = os.path.join(backup, JOURNAL_FILE), os.path.join(backup, JOURNAL_COPY)
                if os.path.exists(journal) and not os.path.exists(copy):
                    with open(journal, "rb") as file:
                        files.replace(copy, file.read())

    def drop_old(self) -> None:
        """A folder stays if somebody has put another file into it."""
        for backup in self._oldest_first()[:-_KEPT]:
            for name in (*USAGE_FILES, JOURNAL_FILE, JOURNAL_COPY):
                with contextlib.suppress(OSError):
                    os.unlink(os.path.join(backup, name))
            with contextlib.suppress(OSError):
                os.rmdir(backup)

    def _oldest_first(self) -> list[str]:
        return [os.path.join(self.folder, name) for name in unique_names_in(self.folder)]


def _read(path: str) -> tuple[bytes, os.stat_result]:
    with open(path, "rb") as file:
        return file.read(), os.stat(file.fileno())


def _write(path: str, content: bytes, original: os.stat_result) -> None:
    """With the owner and the mode that `cp -p` is to restore."""
    files.stage(path, content, like="", mode=stat.S_IMODE(original.st_mode))
    with contextlib.suppress(PermissionError):  # under root_squash, where it is restored as SlurmUser anyway
        os.chown(path, original.st_uid, original.st_gid)
