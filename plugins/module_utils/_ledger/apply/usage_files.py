"""Slurm's two usage files on disk, which are edited exactly once for each entry.

Each new file is staged beside the old one, the intent is journalled, and then the file is renamed into place. So after
a crash, a staged file's presence says that its rename did not happen, even if slurmctld has run since.
"""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..._model.errors import SlurmError
from ..._slurm import files
from ..journal import USAGE_FILES
from ..usage_file import UsageFile

# Slurm itself removes files that end in .new.
_STAGED = ".slurm-policy-staged"


class UsageFiles:
    """Each `name` is one of USAGE_FILES."""

    def __init__(self, state_save_location: str) -> None:
        self._folder = state_save_location

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def read(self, name: str) -> UsageFile:
        path = self._path(name)
        try:
            with files.access_to(self._folder), open(path, "rb") as file:
                return UsageFile.parse(file.read(), path)
        except OSError as error:
            raise SlurmError(f"{path} cannot be read: {error.strerror}. Run as root.") from None

    def check(self) -> None:
        """That the files can be understood and replaced. A new slurmctld has none until it first saves."""
        with files.access_to(self._folder):
            for name in USAGE_FILES:
                if os.path.exists(self._path(name)):
                    self.read(name)
            if not os.access(self._folder, os.W_OK, effective_ids=True):
                raise SlurmError(
                    f"This user cannot write to {self._folder}. Run as root, or as SlurmUser. On NFS with root_squash, "
                    "that folder must belong to SlurmUser."
                )

    def stage(self, name: str, content: UsageFile) -> None:
        try:
            with files.access_to(self._folder):
                files.stage(self._path(name) + _STAGED, content.to_bytes(), like=self._path(name))
                files.sync_folder(self._folder)
        except OSError as error:
            raise SlurmError(
                f"No new {name} could be written to {self._folder}, so usage is unchanged: {error}"
            ) from None

    def install(self, name: str) -> None:
        try:
            with files.access_to(self._folder):
                os.rename(self._path(name) + _STAGED, self._path(name))
                files.sync_folder(self._folder)
        except OSError as error:
            raise SlurmError(f"{self._path(name)} could not be replaced: {error}. Run again.") from None

    def staged(self) -> list[str]:
        """Those that were staged, and not installed."""
        with files.access_to(self._folder):
            return [name for name in USAGE_FILES if os.path.lexists(self._path(name) + _STAGED)]

    def discard_staged(self, names: Iterable[str]) -> None:
        with files.access_to(self._folder):
            for name in names:
                os.unlink(self._path(name) + _STAGED)
