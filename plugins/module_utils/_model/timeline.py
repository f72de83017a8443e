"""What an inventory declares with dates in it: temporary entries and allocations. Also its rosters."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

from .dates import moment, stamp
from .errors import BadValue, Path
from .objects import Key

if TYPE_CHECKING:
    from .declared import Declared


class Period(NamedTuple):
    start: int  # 0 if it holds from the first run on
    end: int  # the first second at which it no longer holds

    def holds_at(self, time: int) -> bool:
        return self.start <= time < self.end

    def overlaps(self, other: Period) -> bool:
        return self.start < other.end and other.start < self.end

    @property
    def first(self) -> str:
        """As an inventory has `from`."""
        return day_or_time(self.start) if self.start else ""

    @property
    def last(self) -> str:
        """As an inventory has `until`."""
        ends_at_midnight = "T" not in day_or_time(self.end)
        return stamp(self.end - 1).partition("T")[0] if ends_at_midnight else stamp(self.end)


def day_or_time(time: int) -> str:
    return stamp(time).removesuffix("T00:00:00")


def hours(minutes: int) -> float:
    """As people read them."""
    return minutes // 60 if minutes % 60 == 0 else round(minutes / 60, 2)


def end_of(until: object) -> int:
    """A date without a time counts whole. Raises BadValue."""
    time = moment(until)
    if ":" in str(until):
        return time
    try:
        return int((datetime.fromtimestamp(time) + timedelta(days=1)).timestamp())
    except (OverflowError, ValueError):
        raise BadValue(f"{until} is too far away. What has no end belongs in the ordinary policy.") from None


@dataclass(frozen=True)
class Temporary:
    """An entry of `temporary`."""

    id: str
    reason: str
    period: Period
    declared: Declared
    models: Mapping[Key, Key]  # a QOS with `like`: the one that it is like
    tres_given: Mapping[tuple[Key, str], Set[str]]  # for a field with a map of TRES: its keys, the unset ones too
    path: Path

    def __str__(self) -> str:
        return f"temporary entry {self.id}"


@dataclass(frozen=True)
class Allocation:
    qos: Key  # it has the allocation's name
    account: Key
    minutes: Mapping[str, int]  # by TRES
    period: Period
    model: Key | None
    also_qos: frozenset[str]
    path: Path

    def __str__(self) -> str:
        return f"allocation {self.qos.name}"


class Roster(NamedTuple):
    """An account's `users_from`, as the control node has read it."""

    name: str  # of its account, after the id of its temporary entry if it has one
    file: str
    lines: Mapping[str, int]  # of each login
    may_shrink: bool
    path: Path
