"""A usage file's new content."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .._model.cluster import RAW, WALL
from .._model.objects import Key
from .journal import Amounts
from .plan import Item
from .rules import UsageRules
from .transfers import Moved, move_usage
from .usage_file import Row, UsageFile


@dataclass(frozen=True)
class Ids:
    """The usage files know everything by its id alone."""

    rows: Mapping[Key, int]  # of associations, accounts and QOS
    tres: Mapping[str, int]


@dataclass(frozen=True)
class Rewritten:
    content: UsageFile
    moved: Moved


def rewritten(usage_file: str, old: UsageFile, items: Sequence[Item], rules: UsageRules, ids: Ids) -> Rewritten:
    """With the open entries applied. A TRES that Slurm no longer names keeps its usage, under its id."""
    tres_names = {number: name for name, number in ids.tres.items()}

    def balance(key: Key) -> Amounts | None:
        if key not in ids.rows:
            return None
        row = old.rows.get(ids.rows[key], Row())
        seconds = {tres_names.get(number, str(number)): value for number, value in row.tres_seconds.items()}
        return {RAW: float(row.raw), WALL: row.wall, **seconds}

    moved = move_usage(items, usage_file, rules, balance)
    rows = dict(old.rows)
    for key, held in moved.balances.items():
        seconds = {ids.tres.get(name) or int(name): value for name, value in held.items() if name not in (RAW, WALL)}
        rows[ids.rows[key]] = Row.of(held[RAW], seconds, held[WALL])
    return Rewritten(replace(old, rows=rows), moved)
