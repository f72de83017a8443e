"""Files that a module installs on the host that it runs on, and what it then reports."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from .._plan.change import Change


class Installation(Protocol):
    """Files of this host. A run installs before it edits slurm.conf, and removes once that no longer names them."""

    def changes(self) -> Iterator[Change]: ...

    def removes(self) -> bool:
        """Whether `remove` has anything to do."""

    def install(self) -> None: ...

    def remove(self) -> None: ...


@dataclass(frozen=True)
class HostResult:
    changes: Sequence[Change]
    warnings: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "changed": bool(self.changes),
            "files": [change.key.name for change in self.changes],
            "diff": [change.to_diff() for change in self.changes],
            "warnings": list(self.warnings),
        }
