"""The typed errors that every layer raises, and the problems that they carry."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Union

# A place in the input: a section such as "qos", then keys and list indexes.
Path = tuple[Union[str, int], ...]
USE_VERBOSE = "-v shows all"


@dataclass(frozen=True)
class Problem:
    """One thing wrong with the input. The control node turns the path into a file and a line."""

    path: Path
    message: str

    def __str__(self) -> str:
        return f"{dotted(self.path)}: {self.message}" if self.path else self.message


class PolicyError(Exception):
    """The run cannot go on. The message says what happened and what to do."""


class BadValue(PolicyError):
    """A value does not fit its field. The caller knows where it stands."""


class InvalidPolicy(PolicyError):
    """The input is wrong, and nothing was changed."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__(summary([str(problem) for problem in self.problems]))


class SlurmError(PolicyError):
    """A Slurm command failed, or Slurm does not hold what it was told."""


class StoreError(PolicyError):
    """The state directory is locked, damaged or not writable."""


def summary(lines: Sequence[str]) -> str:
    return "\n".join([f"The policy has {counted(len(lines), 'error')}. Nothing was changed.", *lines])


def dotted(path: Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


class Lists:
    """Whether lists for people are left whole. A module or an action plugin sets this as it starts, from -v."""

    are_whole = False


def listed(items: Iterable[object], most: int = 10, rest: str = USE_VERBOSE) -> str:
    """Names for a message, cut off where a reader would stop reading. `rest` says where the others are."""
    names = [str(item) for item in items]
    if Lists.are_whole or len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most} more ({rest})"


def nearest(word: str, known: Iterable[str], most: int = 1) -> list[str]:
    by_lower = {name.lower(): name for name in known}
    return [by_lower[name] for name in difflib.get_close_matches(word.lower(), by_lower, n=most)]


def suggestion(word: str, known: Iterable[str], most: int = 1) -> str:
    """A sentence with the nearest known names, or nothing if none is near."""
    near = nearest(word, known, most)
    return f" Did you mean {' or '.join(near)}?" if near else ""
