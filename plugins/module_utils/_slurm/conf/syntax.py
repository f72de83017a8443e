"""The lines of slurm.conf as Slurm reads them, with the place of each key in the text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_PAIR = re.compile(r'\s*([\w.]+)\s*[-*+/]?=\s*(?:"([^"]*)"|(\S+))')
_CODE = re.compile(r"(?:[^\\#\n]|\\[^\n]?)*")


class Pair(NamedTuple):
    key: str  # in lower case
    value: str
    start: int
    value_start: int
    end: int


class Line(NamedTuple):
    """A logical line: with its continuations, comments and line end."""

    text: str
    content: str  # what Slurm parses
    offsets: list[int]  # of each character of the content, or of the backslash before it, in the text

    @classmethod
    def of(cls, text: str) -> Line:
        return next(lines(text))

    def pairs(self) -> list[Pair]:
        found, position = [], 0
        while match := _PAIR.match(self.content, position):
            quoted = match.group(2) is not None
            value_start = match.start(2) - 1 if quoted else match.start(3)
            last = self.offsets[match.end() - 1]
            places = self.offsets[match.start(1)], self.offsets[value_start], last + 1 + (self.text[last] == "\\")
            found.append(Pair(match.group(1).lower(), match.group(2 if quoted else 3), *places))
            position = match.end()
        return found

    def settings(self) -> dict[str, str]:
        """The last of a repeated key wins."""
        return {pair.key: pair.value for pair in self.pairs()}


def lines(text: str) -> Iterator[Line]:
    start = position = 0
    content: list[str] = []
    offsets: list[int] = []
    for physical in re.findall(r"[^\n]*\n|[^\n]+", text):
        code = _CODE.findall(physical)[0]
        trailing = len(code.rstrip()) - len(code.rstrip().rstrip("\\"))
        continues = trailing % 2 == 1
        at = position - start
        if "\\" not in code:
            content.append(code)
            offsets += range(at, at + len(code))
        else:
            for match in re.finditer(r"\\?(.)", code.rstrip()[:-1] if continues else code, re.S):
                content.append(match.group(1))
                offsets.append(at + match.start())
        position += len(physical)
        if not continues or position == len(text):
            yield Line(text[start:position], "".join(content), offsets)
            start, content, offsets = position, [], []


def word_for(value: str) -> str:
    return re.sub(r"[\\#]", r"\\\g<0>", value if re.fullmatch(r"\S+", value) else f'"{value}"')
