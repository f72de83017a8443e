"""How Slurm's priority/multifactor plugin decays usage.

At each tick, it decays all usage by the time since the last one. It then adds each running job's slice since then,
decayed by the slice's own length. When a job ends, its last slice is added at once.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .._model.serial import serializable

_PHASES = 12
# slurmctld's first tick follows its start by at most this.
_FIRST_TICK_SECONDS = 5


class Counted(NamedTuple):
    """Seconds of a run."""

    decayed: float
    whole: float  # as a QOS with NoDecay holds them


@serializable
@dataclass(frozen=True)
class Clock:
    half_life: int  # in seconds; 0 for no decay
    period: int  # between ticks
    last_tick: int  # the time as of which Slurm holds usage
    last_reset: int = 0
    boot: int = 0  # ticks before this had another phase
    periodic: bool = False  # the last reset was by PriorityUsageResetPeriod's calendar

    def decay(self, elapsed: float) -> float:
        """What is left of 1 after so many seconds. Slurm rounds ln 2 like this."""
        return float((1 - 0.693 / self.half_life) ** elapsed) if self.half_life else 1.0

    def counted(self, start: int, end: int, manual_reset: int) -> Counted:
        """The seconds of a run that Slurm holds as of the last tick."""
        if start >= self.boot - _FIRST_TICK_SECONDS:
            return self._counted(start, end, manual_reset, anchor=self.last_tick)
        # The ticks of an earlier slurmctld are not known, so take the mean over where they may have been.
        anchors = [self.last_tick - self.period * (phase + 0.5) / _PHASES for phase in range(_PHASES)]
        guesses = [self._counted(start, end, manual_reset, anchor) for anchor in anchors]
        return Counted(
            decayed=sum(guess.decayed for guess in guesses) / _PHASES,
            whole=sum(guess.whole for guess in guesses) / _PHASES,
        )

    def _tick_before(self, when: float, anchor: float) -> float:
        """The last tick at or before a time, if ticks lie whole periods away from `anchor`."""
        if when >= self.last_tick:
            return self.last_tick
        return when - (when - anchor) % self.period

    def _counted(self, start: float, end: float, manual_reset: int, anchor: float) -> Counted:
        if self.periodic:
            reset = manual_reset
            # A periodic reset comes at the first tick from its time on, just before that tick's slices are added.
            resetting_tick = self._tick_before(self.last_reset - 1, anchor) + self.period
        else:
            reset = max(manual_reset, self.last_reset)
            resetting_tick = 0
        if end <= reset or end < min(resetting_tick, self.last_tick):
            return Counted(0.0, 0.0)
        # The slice during which a reset came is added whole.
        start = max(start, self._tick_before(reset, anchor), resetting_tick - self.period)
        return Counted(self._decayed(start, end, anchor), end - start)

    def _decayed(self, start: float, end: float, anchor: float) -> float:
        """The sum of a run's slices, each decayed to the last tick."""
        final_tick = self._tick_before(end, anchor)
        tail = end - max(start, final_tick)
        total = tail * self.decay(tail) * self.decay(self.last_tick - final_tick)

        # The last tick of all need not be in step with the anchor, so the slice before it may be shorter.
        in_step = max(final_tick - (final_tick - anchor) % self.period, start)
        total += max(final_tick - in_step, 0) * self.decay(self.last_tick - in_step)
        if in_step <= start:
            return total

        first_tick = self._tick_before(start, anchor) + self.period
        total += (first_tick - start) * self.decay(self.last_tick - start)

        # The whole slices in between form a geometric series.
        slices = round((in_step - first_tick) / self.period)
        ratio = self.decay(self.period)
        series = (1 - ratio**slices) / (1 - ratio) if ratio < 1 else slices
        return total + self.period * ratio * series * self.decay(self.last_tick - in_step)
