"""Fair Tree, as Slurm's fair_tree.c has it. A user's factor is their rank, divided by the number of users."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ..._model.objects import ACCOUNT, ROOT, Key
from .tree import ShareTree, Usage

_Level = tuple[float, float]
_HIGHEST, _OF_ACCOUNT_WITH_PARENT, _LOWEST = (math.inf, 0.0), (float(2**32 - 2), 0.0), (0.0, 0.0)
_BITS = 36  # levels that agree in so many are equal but for our own rounding


def fair_tree(tree: ShareTree, usage: Usage, order: Callable[[Key], Any]) -> dict[Key, float]:
    """`usage` has the totals. `order` sorts accounts as slurmctld lists them, which decides among tied ones.

    Slurm's manual says that tied accounts are merged. Its code merges none, and ties only the first one below each
    with the user who was ranked last.
    """
    users = len(tree.top_down) - len(tree.accounts)
    factors: dict[Key, float] = {}
    rank = users

    def visit(account: Key, is_tied: bool) -> None:
        nonlocal rank
        levels = _levels(tree, usage, account)
        ranked = [key for key in levels if key.kind != ACCOUNT]
        ranked += sorted((key for key in levels if key.kind == ACCOUNT), key=order)
        ranked.sort(key=levels.__getitem__, reverse=True)
        previous = None
        for key in ranked:
            level = levels[key]
            is_tied, previous = level == previous if previous else is_tied, level
            if key.kind == ACCOUNT:
                visit(key, is_tied)
            else:
                rank = rank if is_tied else users - len(factors)
                factors[key] = rank / users

    visit(ROOT, is_tied=False)
    return factors


def _levels(tree: ShareTree, usage: Usage, account: Key) -> dict[Key, _Level]:
    """LevelFS of those below an account, and what tells two apart that are equal in exact arithmetic."""
    levels, whole, total = {}, tree.level_shares[account], usage[account]
    for key in tree.rivals.get(account, ()):
        shares, used = tree.shares.get(key), usage[key]
        if shares is None:
            levels[key] = _OF_ACCOUNT_WITH_PARENT if key.kind == ACCOUNT else _HIGHEST
        elif not shares or not used:
            levels[key] = _HIGHEST if shares else _LOWEST
        else:
            fraction, exponent = math.frexp(shares / whole * total / used)
            # Slurm keeps the part of the shares as a double, and the rest of the sum more exactly.
            top, bottom = (shares / whole).as_integer_ratio()
            rounding = (top * whole - bottom * shares) / (bottom * shares)
            levels[key] = math.ldexp(round(fraction * 2**_BITS), exponent - _BITS), rounding
    return levels
