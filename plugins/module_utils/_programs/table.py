"""Tables from squeue and sinfo that a user's text cannot break."""

from __future__ import annotations

import os
from collections.abc import Sequence


def nonce() -> str:
    """A mark for Slurm to print, which nobody can have put into a job beforehand."""
    return f"~{os.urandom(6).hex()}~"


class Table:
    """The output of squeue or sinfo."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self._mark = nonce()
        self.options = ["--all", "--noheader", "--Format", ",".join(f"{name}:{self._mark}" for name in columns)]

    def rows(self, output: str) -> list[dict[str, str]]:
        cells = iter([cell.strip() for cell in output.split(self._mark)[:-1]])
        return [dict(zip(self._columns, row)) for row in zip(*[cells] * len(self._columns))]
