"""When a reservation holds.

All times are on the controller's wall clock, as Slurm repeats them, so daylight saving moves none of them.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from ..._model.objects import Values
from ..._model.values import clock, seconds

REPEATS = ("hourly", "daily", "weekday", "weekend", "weekly")
STEPS = {"hourly": timedelta(hours=1), "weekly": timedelta(days=7)}
_DAYS = {"weekday": range(5), "weekend": range(5, 7)}
DAY = timedelta(days=1)
# Slurm takes a start that is up to ten minutes old. The rest is for the time between the plan and the command.
_STILL_IN_TIME = timedelta(minutes=5)
_ALL_PATTERNS = 8 * DAY  # in which two that repeat meet, if they ever do


def wall(now: int) -> datetime:
    return datetime.fromtimestamp(now)


def _existing(time: datetime) -> datetime:
    """A time that the clocks skip is an hour later."""
    return datetime.fromtimestamp(time.timestamp())


class Slot(NamedTuple):
    start: datetime
    end: datetime

    def __str__(self) -> str:
        return f"from {self.start.isoformat()} to {self.end.isoformat()}"

    @property
    def duration(self) -> str:
        return clock(int((self.end - self.start).total_seconds()))


class Schedule(NamedTuple):
    start: datetime
    length: timedelta
    repeat: str = ""
    last_start: datetime = datetime.max

    @classmethod
    def of(cls, values: Values) -> Schedule:
        start, length = datetime.fromisoformat(values["start"]), timedelta(seconds=seconds(values["duration"]))
        repeat, until = values.get("repeat", ""), values.get("until", "")
        if not (repeat and until):
            return cls(start, length, repeat)
        return cls(start, length, repeat, datetime.fromisoformat(until if "T" in until else f"{until}T23:59:59"))

    @classmethod
    def held(cls, details: Values) -> Schedule:
        slot = held_slot(details)
        return cls(slot.start, slot.end - slot.start, details["repeat"])

    @property
    def for_ever(self) -> Schedule:
        return self._replace(last_start=datetime.max)

    def in_slurm(self, now: datetime) -> Schedule:
        """Slurm knows no `until`, so all but the last slot of one that repeats stand for ever."""
        slot = self.to_create(now)
        return self.for_ever if slot and self.flag_for(slot) else self

    def slots(self, after: datetime) -> Iterator[Slot]:
        """Those that end after a time."""
        step, start = STEPS.get(self.repeat, DAY), self.start
        if self.repeat:
            start += step * max((after - start - self.length) // step - 1, 0)
        while start <= self.last_start:
            slot = Slot(_existing(start), _existing(start + self.length))
            if slot.end > after and start.weekday() in _DAYS.get(self.repeat, range(7)):
                yield slot
            if not self.repeat:
                return
            start += step

    def current(self, now: datetime) -> Slot | None:
        """The one that is under way, or else the next. None if it is over."""
        return next(self.slots(now), None)

    def flag_for(self, slot: Slot) -> str:
        """The repeat flag that Slurm must have while it holds this slot."""
        return self.repeat if any(other.start > slot.start for other in islice(self.slots(slot.end), 2)) else ""

    def to_create(self, now: datetime) -> Slot | None:
        """Slurm would repeat a late start, so one that is well under way is left out if there is another."""
        slots = list(islice(self.slots(now), 2))
        if len(slots) == 2 and is_late(slots[0], now):
            return slots[1]
        return slots[0] if slots else None

    def is_at(self, held: Slot, flag: str, now: datetime) -> bool:
        """Whether Slurm holds what it should of this schedule by now, leaving `last_start` and the flag aside."""
        slots = list(islice(self.for_ever.slots(min(now, held.end - timedelta(seconds=1))), 2))
        if not slots:
            return False
        if slots[0].start > now:
            return held == slots[0]
        was_made_late = not flag and held.start <= now and held.end == slots[0].end
        return was_made_late or held in slots

    def meets(self, other: Schedule, now: datetime) -> Slot | None:
        """The first of its slots from now on that overlaps one of the other's."""
        begin = max(now, self.start, other.start)
        for slot in self.slots(begin):
            theirs = other.current(max(slot.start, begin))
            if theirs is None or slot.start > begin + _ALL_PATTERNS:
                break
            if theirs.start < slot.end:
                return slot
        return None


def is_late(slot: Slot, now: datetime) -> bool:
    return slot.start < now - _STILL_IN_TIME


def held_slot(details: Values) -> Slot:
    return Slot(datetime.fromisoformat(details["start"]), datetime.fromisoformat(details["end"]))


def has_ended(details: Values, now: datetime) -> bool:
    """Whether a reservation that Slurm still shows only waits to be purged."""
    return not details["repeat"] and held_slot(details).end <= now


def has_schedule(values: Values) -> bool:
    return "start" in values and "duration" in values
