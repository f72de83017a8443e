"""Dates as people and spreadsheets write them. Without an offset, they are in this host's zone, as sacct's are."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from .errors import BadValue

_MONTHS = "january february march april may june july august september october november december"
_MOMENT = re.compile(
    r"(\d+|[a-z]{3,})([-/. ]) ?(\d+|[a-z]{3,})[-/., ]+(\d+)"
    r"(?:(?:t|,? +)(\d\d?):(\d\d)(?::(\d\d))? ?(am|pm)? ?(z|[-+]\d\d:\d\d)?)?",
    re.ASCII,
)
_ORDERS = ("ymd", "dmy", "mdy")


def moment(text: object) -> int:
    found = sorted(set(_readings(str(text)).values()))
    if len(found) > 1:
        raise BadValue(f"{text!r} can be {' or '.join(found)}. Write the one that you mean.")
    with suppress(IndexError, ValueError, OverflowError, OSError):
        return int(datetime.fromisoformat(found[0]).timestamp())
    raise BadValue(f"{text!r} is not a date. Write 2026-03-01 or 2026-03-01T14:30:00.")


def stamp(when: float) -> str:
    """As `moment` reads it."""
    return datetime.fromtimestamp(int(when)).isoformat()


def as_one_column(texts: Iterable[str]) -> dict[str, str]:
    """A spreadsheet writes a column's dates alike, so 21/03/2026 shows how to read 01/04/2026. Gives each such date."""
    readings = {text: _readings(text) for text in texts}
    # A date that starts with its year, or spells its month, says nothing about the others.
    orders = {order for text, found in readings.items() if len(found) == 1 and _shows_order(text) for order in found}
    if len(orders) != 1:
        return {}
    (order,) = orders
    return {text: found[order] for text, found in readings.items() if len(found) > 1 and order in found}


def _shows_order(text: str) -> bool:
    return bool(re.match(r"\d\d?[-/]\d\d?[-/]", text.strip()))


def _readings(text: str) -> dict[str, str]:
    """In ISO form, by each order of year, month and day in which the text is a date."""
    match = _MOMENT.fullmatch(" ".join(text.lower().split()))
    if not match:
        return {}
    first, separator, second, third, hour, minute, seconds, half, zone = match.groups(default="")
    if half and not 1 <= int(hour) <= 12:
        return {}
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    found = {}
    for order in _ORDERS:
        year, month, day = (dict(zip(order, (first, second, third)))[part] for part in "ymd")
        if _is_customary(order, year, month, separator):
            with suppress(ValueError, OverflowError):
                whole_year = int(year) + (2000 if len(year) == 2 else 0)
                when = datetime(whole_year, _month(month), int(day), hours, int(minute or 0), int(seconds or 0))
                found[order] = when.isoformat() + zone.replace("z", "+00:00")
    return found


def _is_customary(order: str, year: str, month: str, separator: str) -> bool:
    if order == "ymd" and len(year) == 2:
        return separator in "-/" and month.isdecimal()
    if order == "mdy" and month.isdecimal() and separator == ".":
        return False
    return len(year) in (2, 4)


def _month(word: str) -> int:
    """Raises ValueError if it is neither a number nor the start of an English name."""
    if word.isdecimal():
        return int(word)
    return [name.startswith(word) for name in _MONTHS.split()].index(True) + 1
