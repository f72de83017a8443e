"""How Slurm writes lists of nodes, jobs and GRES. The installed programs get this file too."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

NOTHING = ("", "N/A", "(null)", "None", "Unknown")
_MOST_LIST = 3000  # scontrol reads a line of its input into 4096 bytes
_MOST_RANGE = 64 * 1024  # as in Slurm
_GRES = re.compile(r"([^:(,]+)(?::([^:(,]+))??(?::no_consume)?(?::([0-9]+)([KMGTP]?))?(?:\((?:CNT:([0-9]+))?.*)?")
_PARTS = re.compile(r"(?:^|,)(?:shard|mps)(?::([^:(,]+))?:([0-9]+)\(([^)]*)\)")


def hosts(expression: str) -> list[str]:
    """The names in a list such as gpu[01-04,9],login1."""
    names = []
    for word in re.findall(r"(?:[^\s,\[]|\[[^\]]*\])+", "" if expression in NOTHING else expression):
        pieces = re.split(r"\[([0-9,-]*)\]", word)
        choices = [list(_numbers(piece)) if index % 2 else [piece] for index, piece in enumerate(pieces)]
        names += ["".join(parts) for parts in itertools.product(*choices)]
    return names


def _numbers(ranges: str) -> Iterator[str]:
    for first, last in re.findall(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", ranges):
        numbers = range(int(first), int(last or first) + 1)[:_MOST_RANGE]
        yield from (str(number).zfill(len(first)) for number in numbers)


def not_among(nodes: Iterable[str], lists: Iterable[str]) -> list[str]:
    """The nodes that none of the lists names. Beside Slurm's ranges, these may hold * and ?."""
    named = {name for expression in lists for name in hosts(expression)}
    globs = [name for name in named if "*" in name or "?" in name]
    return [node for node in nodes if node not in named and not any(fnmatchcase(node, glob) for glob in globs)]


def job_lists(ids: Iterable[str]) -> Iterator[str]:
    """Words for scontrol that name these jobs. An array's tasks stay together, or Slurm would split its record."""
    words: list[str] = []
    tasks: dict[str, list[int]] = {}
    for name in ids:
        array, __, task = name.partition("_")
        if task:
            tasks.setdefault(array, []).append(int(task))
        else:
            words.append(name)
    for array, numbers in tasks.items():
        runs = [list(run) for __, run in itertools.groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])]
        spans = (f"{run[0][1]}-{run[-1][1]}" if len(run) > 1 else str(run[0][1]) for run in runs)
        words += [f"{array}_[{chunk}]" for chunk in _chunks(spans, _MOST_LIST - 20)]
    return _chunks(words, _MOST_LIST)


def _chunks(words: Iterable[str], most: int) -> Iterator[str]:
    chunk = ""
    for word in words:
        if chunk and len(chunk) + len(word) >= most:
            yield chunk
            chunk = ""
        chunk += f",{word}" if chunk else word
    if chunk:
        yield chunk


def gres_counts(text: str) -> dict[str, int]:
    """The counts in a list such as gpu:a100:2(IDX:0-1),local(CNT:10). One with a type counts under both names."""
    counts: dict[str, int] = {}
    for word in re.findall(r"(?:[^,(]|\([^)]*\))+", "" if text in NOTHING else text.replace(":(null)", "")):
        match = _GRES.fullmatch(word)
        if match:
            name, kind, number, unit, shown = match.groups()
            count = int(shown or number or 1) * 1024 ** (" KMGTP".index(unit) if unit and not shown else 0)
            for key in (name, f"{name}:{kind}") if kind else (name,):
                counts[key] = counts.get(key, 0) + count
    return counts


def parts_in_use(gres: str) -> Iterator[tuple[str, int, int]]:
    """From a job's or a node's GRES in use, for each GPU that is shared: its type if given, its index, and the parts.

    Slurm writes shard:2(0/4,2/4) from 23.11, and shard:2(IDX:1) before. There, a node's count is that of its GPUs.
    """
    for kind, count, detail in _PARTS.findall(gres.replace(":(null)", "")):
        if detail.startswith("IDX:"):
            for first, last in re.findall(r"([0-9]+)(?:-([0-9]+))?", detail):
                yield from ((kind, index, int(count)) for index in range(int(first), int(last or first) + 1))
        else:
            for index, used in enumerate(map(int, re.findall(r"([0-9]+)/", detail))):
                if used:
                    yield kind, index, used
