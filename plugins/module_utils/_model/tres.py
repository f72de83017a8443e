"""TRES maps such as cpu=12,gres/gpu=3,mem=48G."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any

from .errors import BadValue, nearest, suggestion
from .names import lower
from .values import ValueType

_UNITS = "KMGTP?"  # sacctmgr prints a question mark for the unit after P
_MAX = 2**63 - 1
# sacctmgr takes its amount as a plain count, but from 23.02 prints that count as if it were MB.
_GPU_MEMORY = "gres/gpumem"


def in_megabytes(name: str) -> bool:
    """Whether Slurm counts this TRES in MB. It counts the others one by one."""
    return name == "mem" or name.startswith("bb/")


def amount(name: str, text: str) -> Fraction:
    """An amount with an optional unit, in what Slurm counts this TRES in."""
    match = re.fullmatch(r"([0-9]{1,25}(?:\.[0-9]{1,25})?) ?(?:([KMGTP?])(?:I?B)?)?", text.strip().upper())
    if not match:
        raise BadValue(f"{text!r} is not an amount of {name}. Write a whole number, or one with a unit such as 48G.")
    number, unit = match.groups()
    if not unit:
        return Fraction(number)
    powers_above_one = _UNITS.index(unit) + 1
    power = powers_above_one - 2 if in_megabytes(name) else powers_above_one
    return Fraction(number) * Fraction(1024) ** power


def amounts(text: str) -> dict[str, int]:
    """The amounts in a canonical value, or in a TRES list that Slurm printed."""
    pairs = (pair.rpartition("=") for pair in text.split(",") if pair)
    return {lower(name): _printed(lower(name), count) for name, __, count in pairs}


def _printed(name: str, text: str) -> int:
    if text.isdecimal():
        return int(text)
    return round(amount("mem" if name == _GPU_MEMORY else name, text))


def canonical(counts: Mapping[str, int]) -> str:
    return ",".join(f"{name}={with_unit(name, counts[name])}" for name in sorted(counts))


def with_unit(name: str, count: int) -> str:
    if not count or not in_megabytes(name):
        return str(count)
    power = max(power for power in range(4) if count % 1024**power == 0)
    return f"{count // 1024**power}{_UNITS[power + 1]}"


def _prints_exactly(megabytes: int) -> bool:
    """sacctmgr divides by 1024 while the whole part is a multiple of 512, and then prints two decimals."""
    shown = Fraction(megabytes)
    while shown >= 1024 and int(shown) % 512 == 0:
        shown /= 1024
    return round(shown, 2) == shown


def tres_suggestion(name: str, tracked: Collection[str]) -> str:
    """People leave out the type, as in `gpu` for gres/gpu, and that is nearer to `cpu` than to what they mean."""
    if "/" in name:
        return suggestion(name, tracked)
    by_last_part = {tres.rpartition("/")[2]: tres for tres in ("gres/gpu", *sorted(tracked))}
    near = nearest(name, by_last_part)
    return f" Did you mean {by_last_part[near[0]]}?" if near else ""


def declared_pairs(value: object) -> list[tuple[Any, ...]] | None:
    """Each name with its amount, as they were written. None if the value is no map of TRES."""
    if isinstance(value, str) and all("=" in pair for pair in value.split(",")):
        return [tuple(pair.split("=", 1)) for pair in value.split(",")]
    return list(value.items()) if isinstance(value, dict) else None


def by_tres(pairs: Iterable[tuple[Any, ...]]) -> Iterator[tuple[str, object]]:
    """Declared pairs, each under its name as Slurm has it. Raises BadValue for a name that is none, or comes twice."""
    seen = set()
    for key, given in pairs:
        name = lower(str(key).strip())
        if not re.fullmatch(r"[a-z]+(/[^\s,=|\"'\\]+)?", name):
            raise BadValue(f"{key!r} is not the name of a TRES. Write names such as cpu, mem or gres/gpu:a100.")
        if name in seen:
            raise BadValue(f"{name} is given twice. Remove one.")
        seen.add(name)
        yield name, given


class Tres(ValueType):
    summary = 'A map of TRES to amounts, such as {cpu: 12, mem: 48G, gres/gpu: 3}, or the same as "cpu=12,mem=48G".'
    json_types = ("object", "string", "integer")

    def _parse(self, value: object) -> str:
        pairs = declared_pairs(value)
        if pairs is None:
            raise self._unfit(value)
        counts: dict[str, int] = {}
        for name, given in by_tres(pairs):
            if not self._means_unset(given):
                counts[name] = self._count(name, str(given))
        return canonical(counts)

    @staticmethod
    def _count(name: str, text: str) -> int:
        count = amount(name, text)
        if count.denominator != 1:
            unit = " of MB" if in_megabytes(name) else ""
            raise BadValue(f"{name}={text} is not a whole number{unit}. Write {int(count)} or {int(count) + 1}.")
        if count > _MAX:
            raise BadValue(f"{name}={text} is more than Slurm stores. For no limit, leave {name} out.")
        if (in_megabytes(name) or name == _GPU_MEMORY) and not _prints_exactly(int(count)):
            raise BadValue(f"sacctmgr prints {name}={text} rounded, so it could not be verified. Write {count + 1}.")
        return int(count)

    def read(self, text: str) -> str:
        return canonical(amounts(text))

    def tres_in(self, value: str) -> set[str]:
        return set(amounts(value))

    def write(self, new: str, old: str) -> str:
        # Slurm merges key by key, and misreads fractions and some units, so it gets plain numbers.
        counts = {**dict.fromkeys(amounts(old), -1), **amounts(new)}
        return ",".join(f"{name}={counts[name]}" for name in sorted(counts))

    def show(self, value: str) -> Any:
        pairs = (pair.rpartition("=") for pair in value.split(",") if pair)
        return {name: int(count) if count.isdecimal() else count for name, __, count in pairs} or self.blank
