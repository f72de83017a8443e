"""Valid values that Slurm reads in another unit than their author is likely to mean."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .conf_values import Megabytes
from .names import lower
from .tres import amount, declared_pairs
from .values import Duration, ValueType, clock, seconds

_LEAST_USUAL_MEGABYTES = 100  # below this, a plain number is more likely to mean GB


def unit_traps(value_type: ValueType, given: object) -> list[tuple[str, str]]:
    """The name and the message of each warning about a value that `value_type` has parsed."""
    if isinstance(value_type, Duration):
        # Of a field that counts seconds, minutes and seconds are what anybody would mean.
        return list(_of_time(str(given).strip())) if value_type.bare == 60 else []
    pairs = [("mem", given)] if isinstance(value_type, Megabytes) else declared_pairs(given) or []
    return [trap for name, text in pairs for trap in _of_amount(lower(str(name).strip()), str(text).strip())]


def _of_time(text: str) -> Iterator[tuple[str, str]]:
    if re.fullmatch(r"[0-9]+:[0-9]+", text) and seconds(text):
        cure = f'For hours, write "{text}:00". To keep it, write "{clock(seconds(text))}".'
        yield "minutes_and_seconds", f"Slurm reads {text} as minutes and seconds. {cure}"


def _of_amount(name: str, text: str) -> Iterator[tuple[str, str]]:
    if name == "mem" and text.isdecimal() and 0 < int(text) < _LEAST_USUAL_MEGABYTES:
        yield "memory_without_unit", f"Slurm reads mem={text} as {text} MB. Write {text}G, or {text}M to keep it."
    # Where a TRES is a size, as fs/disk and many a GRES are, powers of 1024 are what is meant.
    is_count = name in ("cpu", "node", "billing", "energy") or re.match(r"license/|gres/(gpu|shard|mps)(:|$)", name)
    if is_count and re.fullmatch(r"[0-9.]+ ?[KMGTP](I?B)?", text.upper()):
        message = f"Slurm reads {name}={text} as {amount(name, text)}, since its units are powers of 1024."
        yield "binary_unit", f"{message} Write the number in full."
