"""The journal, checked against the cluster: renamed associations are followed, and lost usage is marked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from .._model.cluster import RAW, Rename
from .._model.objects import ASSOCIATION, Key
from .journal import ASSOC_USAGE, Amounts, Booking, Journal, Posting
from .pricing import Market

# sshare cuts off fractions of raw usage and of minutes, and that adds up over an account's users.
_TOLERANCE = 0.01


def unmatched_since(journal: Journal, ids: Mapping[Key, str]) -> int | None:
    """The time of the oldest booking whose association does not have the name and the id that it had."""
    bookings = (booking for posting in journal.postings() for booking in (posting.price, *posting.applied.values()))
    return min((one.at for one in bookings if one.association and ids.get(one.association) != one.number), default=None)


def followed(journal: Journal, ids: Mapping[Key, str], renames: Sequence[Rename], declared: Collection[Key]) -> Journal:
    """Each booking under its association's name of today. It is lost if that association was made anew, or will be.

    An id alone does not identify an association: after a restore of the database, Slurm gives it out again.
    """
    taken = set(ids.values())

    def follow(booking: Booking) -> tuple[Booking, bool]:
        """Also whether another association has taken its name or its id."""
        old = booking.association
        if old is None or ids.get(old) == booking.number:
            return booking, False
        new = _renamed(old, renames, booking.at)
        booking = booking._replace(lines={new if key == old else key: line for key, line in booking.lines.items()})
        if new in ids and booking.number in ("", ids[new]):
            return booking._replace(number=ids[new]), False
        return booking, new in ids or new in declared or booking.number in taken

    def checked(posting: Posting) -> Posting | None:
        price = follow(posting.price)[0]
        if not posting.applied and price.association and ids.get(price.association, "") != price.number:
            return None  # it is priced again
        applied = {}
        for book, stored in posting.applied.items():
            booking, is_replaced = follow(stored)
            applied[book] = booking._replace(lost=True) if is_replaced and book == ASSOC_USAGE else booking
        return replace(posting, price=price, applied=applied)

    return journal.mapped(checked)


def _renamed(key: Key, renames: Sequence[Rename], since: int) -> Key:
    for rename in renames:
        if key.kind == ASSOCIATION and rename.at >= since and rename.old == key.user:
            key = key._replace(user=rename.new)
    return key


def with_losses(journal: Journal, market: Market, own_usage: Callable[[Key], Amounts | None]) -> Journal:
    """Mark the bookings that Slurm no longer holds. A reset ends the matter, since it would have taken them anyway."""
    by_holder: defaultdict[Key, list[Posting]] = defaultdict(list)
    for posting in journal.postings():
        booking = posting.applied.get(ASSOC_USAGE)
        if booking and booking.association and not booking.lost:
            by_holder[market.holder(booking.association)].append(posting)
    lost_from = {key: _lost_from(postings, market, own_usage(key)) for key, postings in by_holder.items()}

    def checked(posting: Posting) -> Posting:
        booking = posting.applied.get(ASSOC_USAGE)
        if booking is None or booking.association is None:
            return posting
        since = lost_from.get(market.holder(booking.association))
        is_missing = booking.lost or (since is not None and booking.at >= since)
        booking = booking._replace(
            lost=is_missing and bool(_left_of(booking, market)), half_life=_half_life(booking, market)
        )
        return replace(posting, applied={**posting.applied, ASSOC_USAGE: booking})

    return journal.mapped(checked)


def _half_life(booking: Booking, market: Market) -> int:
    return market.clock.half_life if booking.half_life is None else booking.half_life


def _left_of(booking: Booking, market: Market) -> Amounts:
    return market.carried(booking, booking.association) if booking.association else {}


def _lost_from(postings: Sequence[Posting], market: Market, usage: Amounts | None) -> int | None:
    """The time from which one association's bookings are missing in its usage, or None if they may all be there.

    Jobs only add, so its usage is never below the sum of its bookings. If it is, the newest are taken to be lost.
    """
    clock = market.clock
    held = [(one.applied[ASSOC_USAGE], _left_of(one.applied[ASSOC_USAGE], market)) for one in postings]
    if usage is None or any(left and _half_life(booking, market) != clock.half_life for booking, left in held):
        return None  # nobody knows when the half-life changed, and so how far they have decayed
    # Of a job, the raw usage says it all.
    names = {name for one in postings for name in one.entry.get("tres_minutes", ()) if name in market.facts.tres}
    # slurmctld may have decayed its usage once more than the clock says.
    least = (1 - _TOLERANCE) * clock.decay(max(market.now - clock.last_tick, 0) + clock.period)
    sums = {name: sum(left.get(name, 0) for __, left in held) for name in (RAW, *names)}
    since = None
    for booking, left in sorted(held, key=lambda pair: pair[0].at, reverse=True):
        fits = all(total * least <= usage.get(name, 0) + (1 if name == RAW else 60) for name, total in sums.items())
        if fits and booking.at != since:
            break
        since = booking.at
        sums = {name: total - left.get(name, 0) for name, total in sums.items()}
    return since
