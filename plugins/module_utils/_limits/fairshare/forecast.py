"""Each user's FairShare before a plan and after it, once Slurm has calculated anew."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from ..._model.cluster import NEGLIGIBLE_USAGE, Facts, Fairshare
from ..._model.errors import counted
from ..._model.objects import ACCOUNT, ROOT, Key, State
from ..._model.releases import ASSOCIATIONS_HAVE_LINEAGES
from ..._model.renaming import NewNames, of_users, renamed
from .classic import classic
from .fair_tree import fair_tree
from .shown_usage import own_usage
from .tree import PARENT, ShareTree, Usage

_ORDERS_TRIED = 24


class Move(NamedTuple):
    """What a plan does to the tree."""

    before: State
    after: State
    names: NewNames
    added: Usage  # by the ledger. The keys have the users' names from before.
    restarts: bool


def not_modelled(facts: Facts) -> str:
    """Empty if the cluster's algorithm is."""
    if not facts.counts_usage:
        return "Slurm has no fairshare until PriorityType is priority/multifactor."
    if "depth_oblivious" in facts.words("PriorityFlags"):
        return "PriorityFlags has DEPTH_OBLIVIOUS, which the forecast does not model."
    return ""


def forecast(move: Move, shown: Mapping[Key, Fairshare], facts: Facts) -> dict[str, Any]:
    """A `note`, and the `tree` from the top. Its rows have the depth, the account, the user and the partition, the
    shares before and after, and FairShare before and after. What is not there, or not known, is None.
    """
    old, new = ShareTree(move.before), ShareTree(move.after)
    own = own_usage(old, shown)
    totals = new.totals(_usage_after(own, old, new, move))
    before, after = _factors(old, old.totals(own), facts), _factors(new, totals, facts)
    unsure = _depending_on_order(new, totals, facts, after) if move.restarts else set()
    note = (
        f"There is no forecast for {counted(len(unsure), 'association')} in accounts that are tied. After its restart, "
        "this release of slurmctld ranks those by their age."
    )
    former = {renamed(key, move.names): key for key in old.top_down} if move.names else {}
    tree = []
    for depth, key in _depth_first(new):
        was = key if key in old.parents else former.get(key, key)
        shares = old.shares.get(was, PARENT) if was in move.before else None, new.shares.get(key, PARENT)
        tree.append((depth, *key[1:], *shares, before.get(was), None if key in unsure else after.get(key)))
    return {"note": note if unsure else "", "tree": tree}


def _usage_after(own: Usage, old: ShareTree, new: ShareTree, move: Move) -> dict[Key, float]:
    """A renamed user keeps their usage. That of what is deleted goes to the nearest account above it that stays."""
    users = of_users(move.names)
    held = {**own, **{key: _after_ledger(own.get(key, 0), added) for key, added in move.added.items()}}
    usage = {key: held.pop(key, 0.0) for key in new.top_down}
    for key, amount in held.items():
        holder = renamed(key, users)
        if holder not in usage:
            holder = old.parents.get(key, ROOT)
        while holder not in usage:
            holder = old.parents[holder]
        usage[holder] += amount
    return usage


def _after_ledger(held: float, added: float) -> float:
    return 0 if added < 0 and held + added < NEGLIGIBLE_USAGE else held + added


def _is_classic(facts: Facts) -> bool:
    return "no_fair_tree" in facts.words("PriorityFlags")


def _factors(tree: ShareTree, totals: Usage, facts: Facts) -> dict[Key, float]:
    if _is_classic(facts):
        return _rounded(classic(tree, totals, facts))
    # slurmctld sorts by the path. Without lineages, it compares name by name.
    separator = "/" if ASSOCIATIONS_HAVE_LINEAGES.holds_on(facts.version) else "\0"
    paths = {ROOT: ""}
    for key in tree.accounts[1:]:
        paths[key] = f"{paths[tree.parents[key]]}{key.name}{separator}"
    return _rounded(fair_tree(tree, totals, paths.__getitem__))


def _rounded(factors: Mapping[Key, float]) -> dict[Key, float]:
    """To the six decimals of sshare."""
    return {key: int(factor * 1e6 + 0.5) / 1e6 for key, factor in factors.items()}


def _depending_on_order(tree: ShareTree, totals: Usage, facts: Facts, factors: Mapping[Key, float]) -> set[Key]:
    """Without lineages, a slurmctld that has just started has the accounts in an order that a plan cannot know."""
    if _is_classic(facts) or ASSOCIATIONS_HAVE_LINEAGES.holds_on(facts.version):
        return set()
    unsure = set()
    for trial in range(_ORDERS_TRIED):
        otherwise = _rounded(fair_tree(tree, totals, partial(_shuffled, trial)))
        unsure |= {key for key in factors if factors[key] != otherwise[key]}
    return unsure


def _shuffled(trial: int, key: Key) -> bytes:
    return hashlib.sha256(f"{trial} {key.name}".encode()).digest()


def _depth_first(tree: ShareTree) -> list[tuple[int, Key]]:
    """An account's users come before its sub-accounts."""
    found, pending = [], [(0, ROOT)]
    while pending:
        depth, account = pending.pop()
        children = sorted(tree.children[account.name])
        found += [(depth, account), *((depth + 1, key) for key in children if key.kind != ACCOUNT)]
        pending += [(depth + 1, key) for key in reversed(children) if key.kind == ACCOUNT]
    return found
