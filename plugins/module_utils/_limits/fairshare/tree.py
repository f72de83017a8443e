"""The account tree as Slurm's priority plugin has it: with shares and usage, and with `parent` looked through."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ..._model.objects import ACCOUNT, ASSOCIATION, ROOT, Key, State
from ..._model.tree import parent_of

PARENT = "parent"
Usage = Mapping[Key, float]


class ShareTree:
    def __init__(self, state: State) -> None:
        self.children: defaultdict[Key, list[Key]] = defaultdict(list)
        for key in state:
            if key.kind in (ACCOUNT, ASSOCIATION) and (parent := parent_of(state, key)):
                self.children[parent].append(key)
        self.top_down = [ROOT]
        self.parents: dict[Key, Key] = {}
        self.shares = {ROOT: 1}  # without those that have `parent`
        self.rivals: defaultdict[Key, list[Key]] = defaultdict(list)  # by the nearest account above that has shares
        self.above: dict[Key, Key] = {}  # that account
        for parent in self.top_down:
            for key in self.children.get(parent, ()):
                self.top_down.append(key)
                self.parents[key] = parent
                self.above[key] = parent if parent in self.shares else self.above[parent]
                self.rivals[self.above[key]].append(key)
                if (shares := state[key].get("fairshare", "1")) != PARENT:
                    self.shares[key] = int(shares)
        self.level_shares = {key: sum(self.shares.get(one, 0) for one in below) for key, below in self.rivals.items()}

    def part(self, key: Key) -> float:
        """Of the shares on its level."""
        whole = self.level_shares[self.above[key]]
        return self.shares[key] / whole if whole else 0.0

    def totals(self, own: Usage) -> dict[Key, float]:
        """The usage of each with all that is below it."""
        totals = {key: own.get(key, 0.0) for key in self.top_down}
        for key in reversed(self.top_down[1:]):
            totals[self.parents[key]] += totals[key]
        return totals
