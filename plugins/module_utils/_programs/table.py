"""Tables from squeue and sinfo that a user's text cannot break."""

from __future__ import annotations

import os
from collections.abc import Sequence


def nonce() -> str:
    """A mark for Slurm to print, which nobody can have put into a job beforehand."""
    return f"~{os.urandom(6).hex()}~"


class Table:
    """The `options` make squeue or sinfo end each cell with a nonce, and `rows` reads what it then prints."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self._mark = nonce()
        self.options = ["--all", "--noheader", "--Format", ",".join(f"{name}:{self._mark}" for name in columns)]

    def rows(self, output: str) -> list[dict[str, str]]:
        cells = [cell.strip() for cell in output.split(self._mark)[:-1]]
        width = len(self._columns)
        starts = range(0, len(cells) - width + 1, width)
        return [dict(zip(self._columns, cells[start : start + width])) for start in starts]
