"""Moving usage: what the open entries do to one book. Usage never goes below zero."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from .._model.objects import Key
from .journal import Amounts, Booking, Transfers, book_of
from .plan import PENDING, Item
from .pricing import Market


class Moved(NamedTuple):
    transfers: Transfers
    balances: Mapping[Key, Amounts]  # the new usage of what changes
    asked: Mapping[str, Mapping[Key, Amounts]]  # by entry
    short: Mapping[str, Mapping[Key, Amounts]]  # by entry: what could not be taken, because it was not there


def moved(items: Iterable[Item], book: str, market: Market, balance: Callable[[Key], Amounts | None]) -> Moved:
    """`balance` gives the usage of an association or a QOS, or None if it does not exist."""
    asked: dict[str, dict[Key, Amounts]] = {}
    pending = set()
    for item in items:
        booking, sign = (item.posting.price, 1) if item.status == PENDING else (item.posting.applied.get(book), -1)
        if booking is None or (sign > 0 and book in item.posting.applied):
            continue
        if sign > 0:
            pending.add(item.id)
        asked[item.id] = {}
        for key in booking.lines:
            holder = key if sign > 0 else market.holder(key)
            line = {name: sign * value for name, value in market.carried(booking, key).items()}
            if line and not booking.lost and book_of(key) == book and balance(holder) is not None:
                asked[item.id][holder] = line

    balances: dict[Key, dict[str, float]] = {}
    short: dict[str, dict[Key, Amounts]] = {}
    transfers: dict[str, Booking | None] = {}
    # Additions first, so that a refund finds them there.
    for name in sorted(
        asked, key=lambda name: any(value < 0 for line in asked[name].values() for value in line.values())
    ):
        done = {}
        for key, amounts in asked[name].items():
            held = balances.setdefault(key, dict(balance(key) or {}))
            done[key] = {what: max(value, -held.get(what, 0)) for what, value in amounts.items()}
            held.update({what: held.get(what, 0) + value for what, value in done[key].items()})
            lacking = {what: done[key][what] - value for what, value in amounts.items() if done[key][what] > value}
            if lacking:
                short.setdefault(name, {})[key] = lacking
        transfers[name] = market.booking(done) if name in pending else None
    return Moved(transfers, balances, asked, short)
