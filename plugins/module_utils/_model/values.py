"""Value types: the one converter through which declared and live values pass before they are compared.

A canonical value is a string, and two values mean the same exactly when their strings are equal. The empty string is
a field that is not set, or that has the value which Slurm gives it when it is cleared.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

from .errors import BadValue
from .names import lower, parse_name, parse_qos_name

UNSET = "unset"
# slurmdbd drops larger numbers without a word, and this one plus 1 stands for Fairshare=parent.
MAX_COUNT = 2**31 - 2


def items(value: str) -> list[str]:
    """The members of a canonical list."""
    return value.split(",") if value else []


def joined(members: Iterable[str]) -> str:
    return ",".join(sorted(set(members)))


def trimmed(text: str) -> str:
    """Without the white space that C knows as such."""
    return text.strip(" \t\n\v\f\r")


class ValueType:
    """How one kind of value is parsed, read from Slurm, sent to it, shown and exported."""

    summary = ""  # for the reference
    json_types: tuple[str, ...] = ("integer", "string")
    blank = UNSET  # what the diff shows for the empty value
    clear = "-1"  # what sacctmgr takes to empty the field
    is_date = False  # so that YAML's own dates are welcome
    _strips = True  # whether white space around a declared value is dropped

    def parse(self, value: object) -> str:
        """The canonical form of a declared value."""
        if value is None or (isinstance(value, str) and not value.strip()):
            raise BadValue("this is empty. Give a value, write `unset` to clear the field, or leave the field out.")
        if isinstance(value, bool):
            raise BadValue(f"YAML read this as {value}. Expected: {self.summary} If it is text, put it in quotes.")
        if self._means_unset(value):
            return ""
        canonical = self._parse(value.strip() if isinstance(value, str) and self._strips else value)
        return "" if self._is_blank(canonical) else canonical

    def read(self, text: str) -> str:
        """The canonical form of what sacctmgr prints."""
        return "" if self._is_blank(text) else text

    def write(self, new: str, old: str) -> str:
        """What to send so that a field which holds `old` comes to hold exactly `new`."""
        # For -1, slurmdbd stores a field's default, but tells slurmctld 4294967295. So the default is sent itself.
        default = "" if self.blank == UNSET else self.blank
        return self._write(new or default) if new or default else self.clear

    def show(self, value: str) -> Any:
        """The value as a person would declare it."""
        text = value or self.blank
        return int(text) if re.fullmatch(r"0|[1-9][0-9]*", text) else text

    def tres_in(self, value: str) -> set[str]:
        """The TRES that a value names, which Slurm must track."""
        return set()

    def _is_blank(self, text: str) -> bool:
        """Whether this is the value that Slurm gives the field when it is cleared."""
        return self.blank != UNSET and text == self.blank

    def _means_unset(self, value: object) -> bool:
        return isinstance(value, (str, int, float)) and str(value).strip().lower() in (UNSET, "-1", "-1.0")

    def _parse(self, value: object) -> str:
        raise self._unfit(value)

    def _write(self, value: str) -> str:
        return value

    def _unfit(self, value: object) -> BadValue:
        return BadValue(f"{value!r} is not valid here. Expected: {self.summary}")


class Count(ValueType):
    summary = "A whole number, 0 or more."

    def __init__(self, blank: str = UNSET) -> None:
        self.blank = blank

    def _parse(self, value: object) -> str:
        text = str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
        if not re.fullmatch(r"[0-9]{1,30}", text):
            raise self._unfit(value)
        if int(text) > MAX_COUNT:
            raise BadValue(f"{text} is more than Slurm stores ({MAX_COUNT}). For no limit, write `unset`.")
        return str(int(text))


class Fairshare(Count):
    summary = "A whole number of shares, or `parent`."

    def _parse(self, value: object) -> str:
        return "parent" if str(value).lower() == "parent" else super()._parse(value)


class Factor(ValueType):
    summary = "A number, 0 or more, with at most six decimals."
    json_types = ("number", "string")

    def __init__(self, blank: str = UNSET, positive: bool = False) -> None:
        self.blank = blank
        self._positive = positive

    def _parse(self, value: object) -> str:
        if not re.fullmatch(r"([0-9]{1,9}\.?[0-9]*|\.[0-9]+)([eE][-+]?0?[0-9])?", str(value)):
            raise self._unfit(value)
        number = Decimal(str(value))
        if number >= 10**9 or number != round(number, 6):
            raise BadValue(f"Slurm keeps nine digits and six decimals, so it cannot hold {value}. Round it.")
        if self._positive and not number:
            raise BadValue("Slurm ignores a 0 here. Give a number above 0, or `unset`.")
        return format(number.normalize(), "f")

    def read(self, text: str) -> str:
        return super().read(text.rstrip("0").rstrip(".") if "." in text else text)

    def show(self, value: str) -> Any:
        return float(value) if "." in value else super().show(value)


def seconds(text: str, bare: int = 60) -> int:
    """A time in any of Slurm's forms. `bare` is the number of seconds that a number without a colon counts in."""
    match = re.fullmatch(r"(?:([0-9]{1,12})-)?([0-9]{1,12})(?::([0-9]{1,12}))?(?::([0-9]{1,12}))?", text)
    if not match:
        raise BadValue(f'{text!r} is not a time. Write "[DAYS-]HOURS:MINUTES:SECONDS", such as "1-12:00:00".')
    days, *given = match.groups()
    parts = [int(part) for part in given if part is not None]
    units: tuple[int, ...]
    if days is not None or len(parts) == 3:
        units = (3600, 60, 1)
    elif len(parts) == 2:
        units = (60, 1)
    else:
        units = (bare,)
    return int(days or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units))


def clock(total: int) -> str:
    """Seconds as Slurm prints them."""
    days, rest = divmod(total, 86400)
    time_of_day = f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
    return f"{days}-{time_of_day}" if days else time_of_day


class Duration(ValueType):
    def __init__(self, bare: int = 60, step: int = 60, blank: str = UNSET) -> None:
        """`bare`: the seconds that a plain number counts in. `step`: the seconds to which Slurm rounds up."""
        self.bare = bare
        unit = "minutes" if bare == 60 else "seconds"
        self.blank = blank
        self.summary = f'A quoted time such as "1-12:00:00", or a number of {unit}.'
        self._step = step

    def _means_unset(self, value: object) -> bool:
        return super()._means_unset(value) or str(value).lower() in ("unlimited", "infinite")

    def _parse(self, value: object) -> str:
        if not isinstance(value, (int, str)):
            raise self._unfit(value)
        steps = (seconds(str(value), self.bare) + self._step - 1) // self._step  # rounded up
        total = steps * self._step
        if total > MAX_COUNT - 60:
            raise BadValue(f"{value} is longer than Slurm stores. For no limit, write `unset`.")
        return clock(total)

    def _write(self, value: str) -> str:
        # GraceTime, the one field that counts in seconds, takes nothing but a plain number.
        return str(seconds(value)) if self.bare == 1 else value


class _Words(ValueType):
    """A value that may be any word, so that only the exact `unset`, or the number -1, clears it."""

    clear = ""

    def _means_unset(self, value: object) -> bool:
        return value in (UNSET, -1)

    def show(self, value: str) -> Any:
        if value == UNSET:
            return UNSET.upper()  # which is stored in lower case, and does not clear the field
        return value or UNSET


class Text(_Words):
    summary = "Text. Slurm stores it in lower case, with a backtick for each quote."
    _strips = False
    MAX_BYTES = 60000

    def _parse(self, value: object) -> str:
        if not isinstance(value, str):
            raise BadValue(f"YAML read this as {value!r}, not as text. Put it in quotes.")
        if re.search(r"[\x00\ud800-\udfff]", value) or len(value.encode()) > self.MAX_BYTES:
            raise BadValue(f"Slurm stores at most {self.MAX_BYTES} bytes of valid UTF-8, without NUL characters.")
        return self.read(value)

    def read(self, text: str) -> str:
        return lower(text).replace('"', "`").replace("'", "`") if text.strip() else ""


class Name(_Words):
    def __init__(self, what: str, parse: Callable[[object], str] = parse_name, clear: str = "-1") -> None:
        self.summary = f"The name of {what}."
        self.clear = clear
        self._name = parse

    def _parse(self, value: object) -> str:
        return self._name(value)

    def read(self, text: str) -> str:
        return lower(text)


class Names(_Words):
    json_types = ("array", "string", "integer")

    def __init__(self, what: str, parse: Callable[[object], str] = parse_name) -> None:
        self.summary = f"A list of {what}."
        self._name = parse

    def _parse(self, value: object) -> str:
        if isinstance(value, str):
            value = [part.strip() for part in value.split(",")]
        if not isinstance(value, list):
            raise self._unfit(value)
        return joined(self._name(member) for member in value)

    def read(self, text: str) -> str:
        return joined(member for member in text.split(",") if member)

    def show(self, value: str) -> Any:
        return items(value)


class QosNames(Names):
    def __init__(self) -> None:
        super().__init__("QOS names", parse_qos_name)

    def read(self, text: str) -> str:
        return super().read(lower(text))


class AllowedQos(QosNames):
    """A partition's AllowQos, where ALL is the same as no list."""

    def _parse(self, value: object) -> str:
        return self.read(super()._parse(value))

    def read(self, text: str) -> str:
        return "" if text.lower() == "all" else super().read(text)
