"""What one run is allowed to change, and in whose name."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from .._model.objects import Key
from .._model.settings import Settings


@dataclass(frozen=True)
class Remit:
    settings: Settings
    owner: str | None  # None for a run that keeps no record
    late: Collection[tuple[Key, str]] = ()  # the fields of QOS that are set only once slurm.conf is loaded
    only: Collection[Key] | None = None  # if given, no other object changes

    def covers(self, key: Key) -> bool:
        return self.only is None or key in self.only
