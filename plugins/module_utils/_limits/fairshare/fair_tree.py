"""Fair Tree, as Slurm's fair_tree.c has it. A user's factor is their rank, divided by the number of users."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

from ..._model.objects import ACCOUNT, ROOT, Key
from .tree import ShareTree, Usage

_Level = tuple[float, float]
_OF_ACCOUNT_WITH_PARENT = (float(2**32 - 2), 0.0)
_DIGITS = 11  # levels that agree in so many are equal but for our own rounding


def fair_tree(tree: ShareTree, usage: Usage, order: Callable[[Key], Any]) -> dict[Key, float]:
    """`usage` has the totals. `order` sorts accounts as slurmctld lists them, which decides among tied ones.

    Slurm's manual says that tied accounts are merged. Its code merges none, and ties only the first one below each
    with the user who was ranked last.
    """
    users = sum(key.kind != ACCOUNT for key in tree.top_down)
    factors: dict[Key, float] = {}
    rank = users

    def visit(account: Key, is_tied: bool) -> None:
        nonlocal rank
        levels = {key: _level(tree, usage, key) for key in tree.rivals.get(account, ())}
        ranked = [key for key in levels if key.kind != ACCOUNT]
        ranked += sorted((key for key in levels if key.kind == ACCOUNT), key=order)
        ranked.sort(key=levels.__getitem__, reverse=True)
        for index, key in enumerate(ranked):
            is_tied = levels[key] == levels[ranked[index - 1]] if index else is_tied
            if key.kind == ACCOUNT:
                visit(key, is_tied)
            else:
                rank = rank if is_tied else users - len(factors)
                factors[key] = rank / users

    visit(ROOT, is_tied=False)
    return factors


def _level(tree: ShareTree, usage: Usage, key: Key) -> _Level:
    """LevelFS, and what tells two apart that would be equal in exact arithmetic."""
    if key not in tree.shares:
        return _OF_ACCOUNT_WITH_PARENT if key.kind == ACCOUNT else (math.inf, 0.0)
    shares, above = tree.shares[key], tree.above[key]
    if not shares or not usage[key]:
        return (math.inf if shares else 0.0), 0.0
    level = tree.part(key) * usage[above] / usage[key]
    return float(f"{level:.{_DIGITS}g}"), _rounding(shares, tree.level_shares[above])


@cache
def _rounding(shares: int, whole: int) -> float:
    """Slurm keeps a part of the shares as a double, and the rest of the sum more exactly."""
    return float(Fraction(shares / whole) * whole / shares - 1)
