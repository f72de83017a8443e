"""The journal, checked against the cluster: renamed associations are followed, and lost usage is marked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from .._model.cluster import RAW
from .._model.objects import ACCOUNT, ASSOCIATION, Key
from .._model.record import Record
from .._model.renaming import NewNames, renamed
from .._model.view import View
from .estimate import OwnUsage, sshare_unit
from .history import Rename
from .journal import ASSOC_USAGE, Amounts, Booking, Journal, Posting
from .questions import RENAMES
from .rules import UsageRules

# sshare cuts off fractions of raw usage and of minutes, and that adds up over an account's users.
_TOLERANCE = 0.01


def with_renames_followed(journal: Journal, view: View, declared: Collection[Key]) -> Journal:
    """Each booking under its association's name of today. It is lost if that association was made anew, or will be."""
    ids = view.live.ids
    times = []
    for posting in (posting for posting in journal.postings() if not posting.carry):
        bookings = [posting.price, *posting.applied.values()]
        times += [booking.at for booking in bookings if not _is_current(booking, ids)]
    renames = view.ask(RENAMES, min(times)) if times else ()
    accounts = renamed_accounts(view.record)
    return journal.mapped(_Associations(ids, frozenset(ids.values()), renames, accounts, declared).followed)


def renamed_accounts(record: Record) -> NewNames:
    return {one.old_key: one.new for one in record.renames if one.kind == ACCOUNT}


def _is_current(booking: Booking, ids: Mapping[Key, str]) -> bool:
    """Whether its association still has both its name and its id.

    An id alone does not identify an association: after a restore of the database, Slurm gives it out again.
    """
    return booking.association is None or ids.get(booking.association) == booking.number


@dataclass(frozen=True)
class _Associations:
    """The associations of today."""

    ids: Mapping[Key, str]
    ids_in_use: frozenset[str]
    renames: Sequence[Rename]
    accounts: NewNames
    declared: Collection[Key]

    def followed(self, posting: Posting) -> Posting | None:
        """None if it has to be priced again."""
        if posting.carry:
            return posting
        price = self._renamed(posting.price)
        if not posting.applied and price.association and self.ids.get(price.association, "") != price.number:
            return None
        applied = {usage_file: self._renamed(booking) for usage_file, booking in posting.applied.items()}
        if ASSOC_USAGE in applied and self._is_replaced(applied[ASSOC_USAGE]):
            applied[ASSOC_USAGE] = applied[ASSOC_USAGE]._replace(lost=True)
        return replace(posting, price=price, applied=applied)

    def _renamed(self, booking: Booking) -> Booking:
        """Under the name of today, and with the id if that was not known yet."""
        old = booking.association
        if old is None or _is_current(booking, self.ids):
            return booking
        new = old
        for rename in self.renames:
            if new.kind == ASSOCIATION and rename.at >= booking.at and rename.old == new.user:
                new = new._replace(user=rename.new)
        number, successor = booking.number, renamed(new, self.accounts)
        if new not in self.ids and successor != new:
            new, number = successor, ""
        lines = {new if key == old else key: amounts for key, amounts in booking.lines.items()}
        return booking._replace(lines=lines, number=number or self.ids.get(new, ""))

    def _is_replaced(self, booking: Booking) -> bool:
        """Whether another association has taken its name or its id, or is about to."""
        if _is_current(booking, self.ids):
            return False
        key = booking.association
        return key in self.ids or key in self.declared or booking.number in self.ids_in_use


def with_losses_marked(journal: Journal, shares: Mapping[Key, Amounts], rules: UsageRules) -> Journal:
    """Mark the bookings that Slurm no longer holds. A reset ends the matter, since it would have taken them anyway."""
    by_holder: defaultdict[Key, list[Posting]] = defaultdict(list)
    for posting in journal.postings():
        booking = posting.applied.get(ASSOC_USAGE)
        if booking and booking.association and not booking.lost and not posting.carry:
            by_holder[rules.holder(booking.association)].append(posting)
    own_usage = OwnUsage(shares, rules.live.objects)
    lost_since = {}
    for key, postings in by_holder.items():
        # slurmctld may not have heard of a new association yet.
        if key in shares and key in rules.live.objects:
            lost_since[key] = _lost_since(postings, own_usage.of(key), rules)

    def marked(posting: Posting) -> Posting:
        booking = posting.applied.get(ASSOC_USAGE)
        if booking is None or booking.association is None or posting.carry:
            return posting
        since = lost_since.get(rules.holder(booking.association))
        is_missing = booking.lost or (since is not None and booking.at >= since)
        is_lost = is_missing and bool(_left_of(booking, rules))
        booking = booking._replace(lost=is_lost, half_life=_half_life(booking, rules))
        return replace(posting, applied={**posting.applied, ASSOC_USAGE: booking})

    return journal.mapped(marked)


def _half_life(booking: Booking, rules: UsageRules) -> int:
    return rules.clock.half_life if booking.half_life is None else booking.half_life


def _left_of(booking: Booking, rules: UsageRules) -> Amounts:
    return rules.left_of(booking, booking.association) if booking.association else {}


def _lost_since(postings: Sequence[Posting], usage: Amounts, rules: UsageRules) -> int | None:
    """The time from which one association's bookings are missing in its usage, or None if they may all be there.

    Jobs only add, so its usage is never below the sum of its bookings. If it is, the newest are taken to be lost.
    """
    clock = rules.clock
    bookings = [posting.applied[ASSOC_USAGE] for posting in postings]
    remains = [(booking, _left_of(booking, rules)) for booking in bookings]
    if any(left and _half_life(booking, rules) != clock.half_life for booking, left in remains):
        return None  # nobody knows when the half-life changed, and so how far they have decayed
    # Of a job, the raw usage says it all.
    names = {RAW}
    for posting in postings:
        names.update(posting.entry.tres_minutes.keys() & rules.facts.tres)
    sums = {name: sum(left.get(name, 0) for __, left in remains) for name in names}
    # slurmctld may have decayed its usage once more than the clock says.
    least = (1 - _TOLERANCE) * clock.decay(max(rules.now - clock.last_tick, 0) + clock.period)

    since = None
    for booking, left in sorted(remains, key=lambda pair: pair[0].at, reverse=True):
        fits = all(total * least <= usage.get(name, 0) + sshare_unit(name) for name, total in sums.items())
        # What one run has booked is lost together.
        if fits and booking.at != since:
            break
        since = booking.at
        sums = {name: total - left.get(name, 0) for name, total in sums.items()}
    return since
