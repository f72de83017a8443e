"""The classic algorithm, as Slurm's priority_multifactor.c has it."""

from __future__ import annotations

from ..._model.cluster import Facts
from ..._model.objects import ACCOUNT, ROOT, Key
from ..._model.releases import SSHARE_SHOWS_THE_FACTOR_IN_USE
from .tree import ShareTree, Usage


def classic(tree: ShareTree, usage: Usage, facts: Facts) -> dict[Key, float]:
    """`usage` has the totals."""
    dampening = int(facts.config.get("fairsharedampeningfactor", 1))
    shows_that_of_root = SSHARE_SHOWS_THE_FACTOR_IN_USE.holds_on(facts.controller_version)
    shares, effective = {ROOT: 1.0}, {ROOT: 1.0}
    for key in tree.top_down[1:]:
        above, own = tree.above[key], usage[key] / usage[ROOT] if usage[ROOT] else 0.0
        if key not in tree.shares:
            shares[key] = shares[above]
            effective[key] = own if above == ROOT and not shows_that_of_root else effective[above]
            continue
        shares[key] = shares[above] * tree.part(key)
        effective[key] = own if above == ROOT else own + (effective[above] - own) * tree.part(key)
    return {
        key: 2 ** (-effective[key] / shares[key] / dampening) if shares[key] else 0.0
        for key in tree.top_down
        if key.kind != ACCOUNT
    }
