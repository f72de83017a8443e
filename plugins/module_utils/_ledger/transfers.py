"""Moving usage: what the open entries do to one usage file. Usage never goes below zero."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Optional

from .._model.cluster import NEGLIGIBLE_USAGE, RAW
from .._model.objects import Key
from .journal import Amounts, Booking, Transfers, usage_file_of
from .plan import Item
from .rules import UsageRules
from .statuses import PENDING

# Gives the usage of an association or a QOS, or None if it does not exist.
Balance = Callable[[Key], Optional[Amounts]]
Lines = Mapping[Key, Amounts]


@dataclass(frozen=True)
class Moved:
    transfers: Transfers
    balances: Lines  # the new usage of what changes
    asked: Mapping[str, Lines]  # by entry
    done: Mapping[str, Lines]  # by entry. It takes less than was asked where the usage was not there.

    def shortfall(self, entry_id: str, key: Key) -> Amounts:
        """What an entry could not take from a key."""
        done = self.done[entry_id][key]
        return {name: done[name] - asked for name, asked in self.asked[entry_id][key].items()}


def move_usage(items: Iterable[Item], usage_file: str, rules: UsageRules, balance: Balance) -> Moved:
    # An interrupted run may have changed one of the two files, and not the other.
    due = {item.id: item for item in items if _is_due(item, usage_file)}
    asked = {entry_id: _asked_by(item, usage_file, rules, balance) for entry_id, item in due.items()}

    balances: dict[Key, dict[str, float]] = {}
    done: dict[str, dict[Key, Amounts]] = {}
    transfers: dict[str, Booking | None] = {}
    # Additions first, so that a refund finds them there.
    for entry_id in sorted(asked, key=lambda entry_id: _takes_usage(asked[entry_id])):
        done[entry_id] = {}
        for key, amounts in asked[entry_id].items():
            held = balances.get(key) or dict(balance(key) or {})
            possible = {name: max(value, -held.get(name, 0)) for name, value in amounts.items()}
            if possible.get(RAW, 0) < 0 and held[RAW] + possible[RAW] < NEGLIGIBLE_USAGE:
                possible[RAW] = -held[RAW]
            for name, value in possible.items():
                held[name] = held.get(name, 0) + value
            balances[key] = held
            done[entry_id][key] = possible
        transfers[entry_id] = rules.booking(done[entry_id]) if due[entry_id].status == PENDING else None
    return Moved(transfers, balances, asked, done)


def _is_due(item: Item, usage_file: str) -> bool:
    is_in_file = usage_file in item.posting.applied
    return not is_in_file if item.status == PENDING else is_in_file


def _asked_by(item: Item, usage_file: str, rules: UsageRules, balance: Balance) -> Lines:
    """What is left of an entry's price, or for a reversal the opposite of what is left of what was applied."""
    is_pending = item.status == PENDING
    booking = item.posting.price if is_pending else item.posting.applied[usage_file]
    if booking.lost:
        return {}
    sign = 1 if is_pending else -1
    lines = {}
    for key in booking.lines:
        if usage_file_of(key) != usage_file:
            continue
        holder = key if is_pending else rules.holder(key)
        amounts = {name: sign * value for name, value in rules.left_of(booking, key).items()}
        if amounts and balance(holder) is not None:
            lines[holder] = amounts
    return lines


def _takes_usage(lines: Lines) -> bool:
    return any(value < 0 for amounts in lines.values() for value in amounts.values())
