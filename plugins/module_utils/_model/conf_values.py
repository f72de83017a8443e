"""The value types of a partition's settings. They read slurm.conf's text and scontrol's alike."""

from __future__ import annotations

import re
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

from .errors import BadValue
from .names import lower, parse_name
from .notation import hosts, number_of_hosts, ranged
from .tres import amount, by_tres, declared_pairs, with_unit
from .values import MAX_COUNT, UNSET, Count, Duration, Name, Names, ValueType, clock, items, joined, seconds

_NO_LIMIT = ("unlimited", "infinite")
_MOST_MEGABYTES = 2**40  # slurmctld shows an UNLIMITED of slurm.conf as a number above this


class _ReadAsDeclared(ValueType):
    def read(self, text: str) -> str:
        """What cannot be parsed stays as it is. It is the site's, and Slurm may know more spellings."""
        with suppress(BadValue):
            return self.parse(text) if text else ""
        return text


class Switch(_ReadAsDeclared):
    summary = "`true` or `false`."
    json_types = ("boolean", "string", "integer")

    def __init__(self, blank: str = "no") -> None:
        self.blank = blank

    def parse(self, value: object) -> str:
        return super().parse(str(value) if isinstance(value, bool) else value)

    def _parse(self, value: object) -> str:
        word = str(value).lower()
        if word not in ("yes", "true", "up", "1", "no", "false", "down", "0"):
            raise self._unfit(value)
        return "yes" if word in ("yes", "true", "up", "1") else "no"

    def _write(self, value: str) -> str:
        return value.upper()

    def show(self, value: str) -> Any:
        return {"yes": True, "no": False}.get(value or self.blank, value or UNSET)


class Number(_ReadAsDeclared, Count):
    def __init__(self, blank: str = UNSET, most: int = MAX_COUNT) -> None:
        super().__init__(blank)
        self._most = most

    def _means_unset(self, value: object) -> bool:
        return super()._means_unset(value) or (self.blank == UNSET and str(value).lower() in _NO_LIMIT)

    def _parse(self, value: object) -> str:
        number = super()._parse(value)
        if int(number) > self._most:
            raise BadValue(f"{number} is more than Slurm takes here. The most is {self._most}.")
        return number

    def read(self, text: str) -> str:
        return super().read(str(1024 * int(text[:-1])) if re.fullmatch(r"[0-9]{1,9}[kK]", text) else text)


class Megabytes(_ReadAsDeclared):
    summary = "An amount of memory such as 4G, or a number of MB."

    def _means_unset(self, value: object) -> bool:
        return super()._means_unset(value) or str(value).lower() in _NO_LIMIT

    def _parse(self, value: object) -> str:
        count = amount("mem", str(value))
        if count.denominator != 1:
            raise BadValue(f"{value} is not a whole number of MB. Write {int(count)} or {int(count) + 1}.")
        return with_unit("mem", int(count)) if 0 < count < _MOST_MEGABYTES else ""

    def _write(self, value: str) -> str:
        return str(amount("mem", value))


class Time(_ReadAsDeclared, Duration):
    def read(self, text: str) -> str:
        return "" if text == "NONE" else super().read(text)


class OverTime(Time):
    """Here, no limit is not the same as no value."""

    _MOST_MINUTES = 65533

    def __init__(self) -> None:
        super().__init__()
        self.summary = 'A quoted time such as "00:10:00", a number of minutes, or `unlimited`.'

    def _means_unset(self, value: object) -> bool:
        return str(value).lower() not in _NO_LIMIT and super()._means_unset(value)

    def _parse(self, value: object) -> str:
        if str(value).lower() in _NO_LIMIT:
            return "unlimited"
        time = super()._parse(value)
        if seconds(time) > 60 * self._MOST_MINUTES:
            raise BadValue(f"Slurm takes at most {clock(60 * self._MOST_MINUTES)} here. Write that, or `unlimited`.")
        return time

    def _write(self, value: str) -> str:
        return "UNLIMITED" if value == "unlimited" else str(seconds(value) // 60)


def parse_exact_name(value: object) -> str:
    return parse_name(value, keep_case=True)


class ExactName(Name):
    """One whose letter case counts."""

    def __init__(self, what: str) -> None:
        super().__init__(what, parse_exact_name, clear="")

    def read(self, text: str) -> str:
        return text


class Members(Names):
    """A list of accounts or of Unix groups."""

    def __init__(self, what: str, keep_case: bool = False, has_all: bool = False) -> None:
        """With `has_all`, ALL is the same as no list."""
        super().__init__(what, parse_exact_name if keep_case else parse_name)
        self._keep_case, self._has_all = keep_case, has_all

    def _parse(self, value: object) -> str:
        return self.read(super()._parse(value))

    def read(self, text: str) -> str:
        if self._has_all and text.upper() == "ALL":
            return ""
        return super().read(text if self._keep_case else lower(text))


class Hosts(_ReadAsDeclared):
    summary = "Names as Slurm lists them, such as `gpu[01-04],login1`, or a list of those."
    json_types = ("array", "string", "integer")
    _LIST = re.compile(r"(?:[\w.-]|\[[0-9]{1,9}(?:[,-][0-9]{1,9})*\]|,)+", re.ASCII)
    _MOST = 65536

    def __init__(self, everything: str) -> None:
        """`everything` is the canonical value for ALL."""
        self._everything = everything

    def _parse(self, value: object) -> str:
        words: list[Any] = value if isinstance(value, list) else [value]
        if not all(isinstance(word, str) for word in words):
            raise self._unfit(value)
        text = re.sub(r",\s+", ",", ",".join(words))
        if not self._LIST.fullmatch(text):
            raise self._unfit(value)
        if number_of_hosts(text) > self._MOST:
            raise BadValue(f"{text} names over {self._MOST} hosts. Check its ranges.")
        if text.upper() == "ALL":
            return self._everything
        if not hosts(text):
            raise BadValue(f"{text} names no host. Write each range from its lower number to its higher one.")
        return ranged(hosts(text))

    def show(self, value: str) -> Any:
        return value or UNSET


class OverSubscribe(_ReadAsDeclared):
    summary = "One of `no`, `exclusive`, `yes:COUNT` and `force:COUNT`. Without a count, that is 4."
    json_types = ("boolean", "string", "integer")
    blank = "no"

    def parse(self, value: object) -> str:
        return super().parse(("yes" if value else "no") if isinstance(value, bool) else value)

    def _parse(self, value: object) -> str:
        match = re.fullmatch(r"no|exclusive|(yes|force)(?::([1-9][0-9]{0,3}))?", str(value).lower())
        if not match:
            raise self._unfit(value)
        word = f"{match.group(1)}:{match.group(2) or 4}" if match.group(1) else match.group()
        return "no" if word == "yes:1" else word

    def _write(self, value: str) -> str:
        return value.upper()


class PartitionPreemptMode(ValueType):
    summary = "One of `off`, `cancel`, `requeue` and `suspend`. With `unset`, the cluster's PreemptMode holds."
    json_types = ("boolean", "string", "integer")
    _ACTIONS = frozenset(("off", "cancel", "requeue", "suspend"))

    def parse(self, value: object) -> str:
        return super().parse("off" if value is False else value)

    def _parse(self, value: object) -> str:
        words = set(items(str(value).lower())) - {"within", "priority"}
        if len(words) != 1 or not words <= self._ACTIONS:
            raise self._unfit(value)
        return self.read(str(value))

    def read(self, text: str) -> str:
        """GANG counts only for the whole cluster."""
        words = set(items(text.lower().replace("cluster", "off"))) - {"gang"}
        return joined(words or ["off"]) if text else ""

    def _write(self, value: str) -> str:
        return value.upper()


class Weights(_ReadAsDeclared):
    summary = "A map of TRES to numbers, such as {cpu: 1, mem: 0.25G, gres/gpu: 8}. 0.25G is 0.25 for each GB."
    json_types = ("object", "string", "integer")

    def _parse(self, value: object) -> str:
        pairs = declared_pairs(value)
        if pairs is None:
            raise self._unfit(value)
        return joined(f"{name}={self._weight(name, str(given).strip().upper())}" for name, given in by_tres(pairs))

    @staticmethod
    def _weight(name: str, text: str) -> str:
        match = re.fullmatch(r"([0-9.]{1,25}(?:E[-+]?0?[0-9])?)(?:([KMGTP])B?)?", text)
        with suppress(InvalidOperation):
            if match and (name, match.group(2)) != ("mem", "K"):  # Slurm counts memory in MB, and stops at a K
                return format(Decimal(match.group(1)).normalize(), "f") + (match.group(2) or "")
        raise BadValue(f"{text!r} is not a weight of {name}. Write a number, which may have a unit such as G.")

    def tres_in(self, value: str) -> set[str]:
        return {pair.partition("=")[0] for pair in items(value)}

    def show(self, value: str) -> Any:
        shown: dict[str, object] = {}
        for name, __, weight in (pair.partition("=") for pair in items(value)):
            is_plain = re.fullmatch(r"[0-9]+(\.[0-9]{1,6})?", weight)
            shown[name] = (float(weight) if "." in weight else int(weight)) if is_plain else weight
        return shown or UNSET
