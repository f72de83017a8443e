"""What the open entries will do to usage, going by sshare. The exact usage is on disk only once slurmctld stops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .._model.cluster import RAW, WALL
from .._model.notices import Notice
from .._model.objects import ACCOUNT, QOS, Key, State
from .._model.tree import children_of
from .journal import ASSOC_USAGE, USAGE_FILES, Amounts
from .plan import Item
from .report import UsageChange
from .rules import UsageRules
from .statuses import PENDING
from .transfers import Moved, move_usage

# A refund of all that is there may exceed it by rounding: sshare cuts off fractions, and old ticks are not known.
_TOLERANCE = 0.01


class OwnUsage:
    """sshare shows an account with all that is below it. A usage file holds only the account's own part."""

    def __init__(self, shares: Mapping[Key, Amounts], objects: State) -> None:
        self._shares = shares
        self._children = children_of(objects)

    def of(self, key: Key) -> Amounts:
        """Empty for a QOS, which sshare does not show."""
        children = self._children[key] if key.kind == ACCOUNT else []
        own = {}
        for name, total in self._shares.get(key, {}).items():
            below = sum(self._shares.get(child, {}).get(name, 0) for child in children)
            own[name] = max(total - below, 0)
        return own


def sshare_unit(name: str) -> int:
    """sshare shows whole units of raw usage, and whole minutes of each TRES."""
    return 1 if name == RAW else 60


@dataclass(frozen=True)
class Estimate:
    items: Sequence[Item]
    rules: UsageRules
    shares: Mapping[Key, Amounts]
    by_file: Mapping[str, Moved]

    @property
    def changes_usage(self) -> bool:
        return any(any(moved.asked.values()) for moved in self.by_file.values())

    def usage_changes(self) -> Iterator[UsageChange]:
        moved = self.by_file[ASSOC_USAGE]
        added: defaultdict[Key, float] = defaultdict(float)
        for entry_id, lines in moved.asked.items():
            for key, amounts in lines.items():
                added[key] += amounts.get(RAW, 0) + moved.shortfall(entry_id, key).get(RAW, 0)
        for key in sorted(added):
            before = self.shares.get(key, {}).get(RAW, 0)
            yield UsageChange(key, round(before), max(round(before + added[key]), 0))

    def warnings(self) -> Iterator[Notice]:
        """About the entries that do less than they say."""
        moved = self.by_file[ASSOC_USAGE]
        items = {item.id: item for item in self.items}
        for entry_id, lines in moved.asked.items():
            item = items[entry_id]
            if not lines and not item.posting.carry:
                why = "its usage has been reset or lost since, or its account is gone, or it cost nothing"
                message = f"Ledger entry {entry_id} changes no association's usage: {why}."
                yield Notice("ledger_falls_short", item.path, message, (entry_id,))
            if item.posting.carry or (not item.posting.run and len(item.posting.price.lines) > 1):
                continue  # what it is meant for is elsewhere: in the new association, or in an allocation
            for key, amounts in lines.items():
                yield from _takes_too_much(item, key, amounts, moved.shortfall(entry_id, key))


def estimate_usage(items: Sequence[Item], rules: UsageRules, shares: Mapping[Key, Amounts]) -> Estimate:
    objects = rules.live.objects
    own_usage = OwnUsage(shares, objects)
    targets = {key for item in items if item.status == PENDING for key in item.posting.price.lines}

    def balance(key: Key) -> Amounts | None:
        # The same run's policy may be about to create an association that an entry is for.
        is_coming = key.kind != QOS and key in targets
        return own_usage.of(key) if key in objects or is_coming else None

    by_file = {usage_file: move_usage(items, usage_file, rules, balance) for usage_file in USAGE_FILES}
    return Estimate(items, rules, shares, by_file)


def _takes_too_much(item: Item, key: Key, asked: Amounts, shortfall: Amounts) -> Iterator[Notice]:
    # Of a job, the raw usage says it all.
    names = [RAW] if item.posting.run else [name for name in asked if name != WALL]
    for name in names:
        unit, taken, lacking = sshare_unit(name), -asked.get(name, 0), shortfall.get(name, 0)
        if lacking <= unit + _TOLERANCE * abs(taken):
            continue
        label = RAW if name == RAW else f"minutes of {name}"
        own = " of its own, apart from that of its users" if key.kind == ACCOUNT else ""
        yield Notice(
            "ledger_falls_short",
            item.path,
            f"Ledger entry {item.id} takes {taken / unit:.0f} {label} from {key}, which has only "
            f"{(taken - lacking) / unit:.0f}{own}. Usage stops at 0.",
            (item.id,),
        )
