"""Usage as exactly as Slurm tells it.

Slurm prints raw usage without its last digits. But under Fair Tree, what has decayed to nearly 0 still ranks behind no
usage at all, and the least difference breaks a tie. So further digits come from NormUsage or LevelFS. Those are as old
as Slurm's last calculation, and count only where they agree with the raw usage.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

from ..._model.cluster import Fairshare
from ..._model.objects import ROOT, Key
from .tree import ShareTree

_ROUNDING = 5e-7  # of a number with six decimals
_NOT_SHOWN = Fairshare("", "", "")


def own_usage(tree: ShareTree, shown: Mapping[Key, Fairshare]) -> dict[Key, float]:
    """Of each association, and of each account without those below it. An account has that of deleted members."""
    totals = _totals(tree, shown)
    own = dict(totals)
    error = 0.01 if shown.get(ROOT, _NOT_SHOWN).finer_usage else 1
    for account in tree.accounts:
        if used := list(filter(None, map(totals.__getitem__, tree.children[account.name]))):
            rest = totals[account] - math.fsum(used)
            own[account] = rest if rest > len(used) * error else 0.0
    return own


def _totals(tree: ShareTree, shown: Mapping[Key, Fairshare]) -> dict[Key, float]:
    totals: dict[Key, float] = {}
    for key in tree.top_down:
        row = shown.get(key, _NOT_SHOWN)
        totals[key] = printed = float(row.finer_usage or row.raw_usage or 0)
        if key == ROOT:
            continue
        estimate, error = float(row.normalized or 0) * totals[ROOT], _ROUNDING * totals[ROOT]
        if key in tree.shares and 0 < (level := float(row.level or 0)) < math.inf:
            by_level = totals[tree.above[key]] * tree.part(key) / level
            error, estimate = min((error, estimate), (by_level * _ROUNDING / level, by_level))
        agrees = abs(estimate - printed) < 0.01 if row.finer_usage else 0 < estimate - printed < 1
        if agrees and abs(estimate - printed) > error:
            totals[key] = estimate
    return totals
