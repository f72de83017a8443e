"""How Slurm's priority/multifactor plugin decays usage.

At each tick, it decays all usage by the time since the last one. It then adds each running job's slice since then,
decayed by the slice's own length. When a job ends, its last slice is added at once.
"""

from __future__ import annotations

from dataclasses import dataclass

from .._model.serial import serializable

_PHASES = 12
# slurmctld's first tick follows its start by at most this.
_FIRST_TICK_SECONDS = 5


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
        return float((1 - 0.693 / self.half_life) ** elapsed) if self.half_life else 1.0

    def counted(self, start: int, end: int, reset: int) -> tuple[float, float]:
        """The seconds of a run that Slurm holds as of the last tick: decayed, and as a NoDecay QOS holds them."""
        if start >= self.boot - _FIRST_TICK_SECONDS:
            return self._counted(start, end, reset, self.last_tick)
        # The ticks of an earlier slurmctld are not known, so take the mean over where they may have been.
        anchors = [self.last_tick - self.period * (step + 0.5) / _PHASES for step in range(_PHASES)]
        decayed, whole = zip(*(self._counted(start, end, reset, anchor) for anchor in anchors))
        return sum(decayed) / _PHASES, sum(whole) / _PHASES

    def _counted(self, start: float, end: float, reset: int, anchor: float) -> tuple[float, float]:
        def tick_before(when: float) -> float:
            return self.last_tick if when >= self.last_tick else when - (when - anchor) % self.period

        # A periodic reset comes at the first tick from its time on, just before that tick's slices are added.
        periodic = tick_before(self.last_reset - 1) + self.period if self.periodic else 0
        reset = max(reset, 0 if self.periodic else self.last_reset)
        if end <= reset or end < min(periodic, self.last_tick):
            return 0.0, 0.0
        start = max(start, tick_before(reset), periodic - self.period)
        last = tick_before(end)
        tail = end - max(start, last)
        total = tail * self.decay(tail) * self.decay(self.last_tick - last)
        # The last tick of all need not be in step with the anchor, so the slice before it may be shorter.
        in_step = max(last - (last - anchor) % self.period, start)
        total += max(last - in_step, 0) * self.decay(self.last_tick - in_step)
        if start < in_step:
            first = tick_before(start) + self.period
            slices = round((in_step - first) / self.period)
            step = self.decay(self.period)
            series = (1 - step**slices) / (1 - step) if step < 1 else slices
            total += (first - start) * self.decay(self.last_tick - start)
            total += self.period * step * series * self.decay(self.last_tick - in_step)
        return total, end - start
