"""How Slurm writes lists of nodes, jobs and GRES. The installed programs get this file too."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

NOTHING = ("", "N/A", "(null)", "None", "Unknown")
_MOST_LIST = 3000  # scontrol reads a line of its input into 4096 bytes
_MOST_RANGE = 64 * 1024  # as in Slurm
_HOST_WORD = re.compile(r"(?:[^\s,\[]|\[[^\]]*\])+")  # a comma in brackets does not end it
_BRACKETS = re.compile(r"\[([0-9,-]*)\]")
_BOUNDS = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")
_GRES_WORD = re.compile(r"(?:[^,(]|\([^)]*\))+")  # a comma in parentheses does not end it
_GRES = re.compile(
    r"(?P<name>[^:(,]+)(?::(?P<type>[^:(,]+))??(?::no_consume)?"
    r"(?::(?P<count>[0-9]+)(?P<unit>[KMGTP]?))?"
    r"(?:\((?:CNT:(?P<held>[0-9]+))?.*)?"
)
_PARTS = re.compile(r"(?:^|,)(?:shard|mps)(?::([^:(,]+))?:([0-9]+)\(([^)]*)\)")  # the type, the count, the detail
UNITS = {"": 1, "K": 1024, "M": 1024**2, "G": 1024**3, "T": 1024**4, "P": 1024**5}


def hosts(expression: str) -> list[str]:
    """The names in a list such as gpu[01-04,9],login1."""
    if expression in NOTHING:
        return []
    names = []
    for word in _HOST_WORD.findall(expression):
        pieces = _BRACKETS.split(word)  # text and ranges, in turn
        choices = [list(_numbers(piece)) if index % 2 else [piece] for index, piece in enumerate(pieces)]
        names += ["".join(parts) for parts in itertools.product(*choices)]
    return names


def _numbers(ranges: str) -> Iterator[str]:
    """Those in a text such as 01-04,9, with their leading zeros."""
    for first, last in _BOUNDS.findall(ranges):
        numbers = range(int(first), int(last or first) + 1)[:_MOST_RANGE]
        yield from (str(number).zfill(len(first)) for number in numbers)


def number_of_hosts(expression: str) -> int:
    """Without making their names."""
    total = 0
    for word in _HOST_WORD.findall(expression):
        count = 1
        for ranges in _BRACKETS.findall(word):
            count *= sum(abs(int(last or first) - int(first)) + 1 for first, last in _BOUNDS.findall(ranges))
        total += count
    return total


def ranged(names: Iterable[str]) -> str:
    """The reverse of `hosts`. The same names give the same text, in whichever order they come."""
    groups: dict[tuple[str, int], list[int]] = {}  # by the text before the number, and the number's width
    for name in set(names):
        prefix = re.sub(r"[0-9]{1,18}$", "", name)
        groups.setdefault((prefix, len(name) - len(prefix)), []).append(int(name[len(prefix) :] or 0))
    ranges: dict[str, list[str]] = {}
    words = []
    for (prefix, width), numbers in sorted(groups.items()):
        if not width:
            words.append(prefix)
            continue
        for bounds in _ranges(numbers):
            ranges.setdefault(prefix, []).append("-".join(bound.zfill(width) for bound in bounds.split("-")))
    for prefix, parts in ranges.items():
        text = ",".join(parts)
        words.append(f"{prefix}{text}" if text.isdecimal() else f"{prefix}[{text}]")
    return ",".join(sorted(words))


def whole_job(job: str) -> str:
    """7, for the task 7_3 of an array and for the component 7+1 of a heterogeneous job."""
    return re.split(r"[_+]", job)[0]


def task_numbers(job: str) -> list[int]:
    """Of the pending part of an array, such as 7_[1-9:2,20%4]. Empty for any other job."""
    parts = re.findall(r"([0-9]+)(?:-([0-9]+)(?::([0-9]+))?)?", job.partition("[")[2].partition("%")[0])
    return [
        number for first, last, step in parts for number in range(int(first), int(last or first) + 1, int(step or 1))
    ]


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
        words += [f"{array}_[{chunk}]" for chunk in _chunks(_ranges(numbers), _MOST_LIST - 20)]
    return _chunks(words, _MOST_LIST)


def _ranges(numbers: Iterable[int]) -> list[str]:
    """For 1, 2, 3 and 9, these are 1-3 and 9."""
    bounds: list[list[int]] = []
    for number in sorted(numbers):
        if bounds and bounds[-1][1] == number - 1:
            bounds[-1][1] = number
        else:
            bounds.append([number, number])
    return [str(first) if first == last else f"{first}-{last}" for first, last in bounds]


def _chunks(words: Iterable[str], most: int) -> Iterator[str]:
    """The words with commas between them, in texts of at most this length."""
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
    if text in NOTHING:
        return {}
    counts: dict[str, int] = {}
    for word in _GRES_WORD.findall(text.replace(":(null)", "")):
        match = _GRES.fullmatch(word)
        if not match:
            continue
        name, kind, number, unit, held = match.groups()
        count = int(held) if held else int(number or 1) * UNITS[unit or ""]
        counts[name] = counts.get(name, 0) + count
        if kind:
            counts[f"{name}:{kind}"] = counts.get(f"{name}:{kind}", 0) + count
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
