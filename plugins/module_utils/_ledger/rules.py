"""How a cluster counts usage at one moment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._model.cluster import Facts, Live
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, Key
from .._model.tree import ancestors
from .._model.values import items
from .._model.view import View
from .decay import Clock
from .entries import Reset
from .journal import Amounts, Booking
from .questions import DECAY_CLOCK


@dataclass(frozen=True)
class UsageRules:
    """All that decides what a job has cost, and what has become of an amount since it was booked."""

    facts: Facts
    live: Live
    clock: Clock
    resets: Sequence[Reset]
    weights: Mapping[str, str]  # partition: its TRESBillingWeights
    now: int

    def last_manual_reset(self, key: Key) -> int:
        """When the usage of an association or a QOS was last reset by hand, or 0."""
        above = ancestors(self.live.objects, Key(ACCOUNT, key.name))
        accounts = [key.name, *(account.name for account in above)]
        return max((reset.at for reset in self.resets if reset.covers(key, accounts)), default=0)

    def decays(self, key: Key) -> bool:
        return key.kind != QOS or "NoDecay" not in items(self.live.objects.get(key, {}).get("flags", ""))

    def booking(self, lines: Mapping[Key, Amounts]) -> Booking:
        """A booking that is made now, of amounts that are decayed to the last tick."""
        return Booking(
            lines,
            as_of=self.clock.last_tick,
            at=self.now,
            last_reset=self.clock.last_reset,
            number=next((self.live.ids[key] for key in lines if key in self.live.ids), ""),
            half_life=self.clock.half_life,
        )

    def holder(self, key: Key) -> Key:
        """Who holds a key's usage now. When an association is removed, Slurm moves its usage to its account."""
        if key.kind == ASSOCIATION and key not in self.live.objects:
            return Key(ACCOUNT, key.name)
        return key

    def left_of(self, booking: Booking, key: Key) -> Amounts:
        """What decay and resets have left of one line of a booking, by the last tick."""
        if booking.at < self.last_manual_reset(key) or booking.last_reset != self.clock.last_reset:
            return {}
        elapsed = self.clock.last_tick - (booking.as_of or self.now)
        factor = self.clock.decay(elapsed) if self.decays(key) else 1
        return {name: value * factor for name, value in booking.lines[key].items() if value}


def usage_rules(view: View, resets: Sequence[Reset]) -> UsageRules:
    """Call this only where it is needed: the clock cannot be read on a cluster that counts no usage."""
    weights = {name: shown.get("TRESBillingWeights", "") for name, shown in view.partitions.items()}
    return UsageRules(view.facts, view.live, view.ask(DECAY_CLOCK), resets, weights, view.now)
