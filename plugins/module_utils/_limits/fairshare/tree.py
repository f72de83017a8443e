"""The account tree as Slurm's priority plugin has it: with shares and usage, and with `parent` looked through."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping

from ..._model.objects import ACCOUNT, ASSOCIATION, ROOT, Key, State

PARENT = "parent"
Usage = Mapping[Key, float]


class ShareTree:
    def __init__(self, state: State) -> None:
        self.children: defaultdict[str, list[Key]] = defaultdict(list)  # by the name of the account
        for key, values in state.items():
            if key.kind == ASSOCIATION:
                self.children[key.name].append(key)
            elif key.kind == ACCOUNT and "parent" in values:
                self.children[values["parent"]].append(key)
        self.top_down, self.accounts = [ROOT], [ROOT]
        self.parents: dict[Key, Key] = {}
        self.shares = {ROOT: 1}  # without those that have `parent`
        self.above: dict[Key, Key] = {}  # the nearest account above that has shares
        self.rivals: defaultdict[Key, list[Key]] = defaultdict(list)  # by that account
        self.level_shares: Counter[Key] = Counter()  # likewise
        for account in self.accounts:
            children, above = self.children[account.name], account if account in self.shares else self.above[account]
            given = {key: state[key].get("fairshare", "1") for key in children}
            shares = {key: int(text) for key, text in given.items() if text != PARENT}
            self.top_down += children
            self.accounts += [key for key in children if key.kind == ACCOUNT]
            self.parents.update(dict.fromkeys(given, account))
            self.shares.update(shares)
            self.above.update(dict.fromkeys(given, above))
            self.rivals[above] += children
            self.level_shares[above] += sum(shares.values())

    def part(self, key: Key) -> float:
        """Of the shares on its level."""
        whole = self.level_shares[self.above[key]]
        return self.shares[key] / whole if whole else 0.0

    def totals(self, own: Usage) -> dict[Key, float]:
        """The usage of each with all that is below it."""
        totals = {key: own.get(key, 0.0) for key in self.top_down}
        for account in reversed(self.accounts):
            totals[account] += math.fsum(map(totals.__getitem__, self.children[account.name]))
        return totals
