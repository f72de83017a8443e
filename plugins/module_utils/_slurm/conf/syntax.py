"""The lines of slurm.conf as Slurm reads them, with the place of each key in the text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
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
            key, quoted, bare = match.groups()
            value_start = match.start(3) if quoted is None else match.start(2) - 1
            last = self.offsets[match.end() - 1]
            end = last + 2 if self.text[last] == "\\" else last + 1  # an escaped character is two in the text
            value = bare if quoted is None else quoted
            found.append(Pair(key.lower(), value, self.offsets[match.start(1)], self.offsets[value_start], end))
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
        code = _CODE.findall(physical)[0]  # without the comment and the line end
        continues = _ends_in_a_lone_backslash(code.rstrip())
        if continues:
            code = code.rstrip()[:-1]
        at = position - start
        if "\\" in code:
            for match in re.finditer(r"\\?(.)", code, re.S):
                content.append(match.group(1))
                offsets.append(at + match.start())
        else:
            content.append(code)
            offsets += range(at, at + len(code))
        position += len(physical)
        if not continues or position == len(text):
            yield Line(text[start:position], "".join(content), offsets)
            start, content, offsets = position, [], []


def _ends_in_a_lone_backslash(code: str) -> bool:
    backslashes = len(code) - len(code.rstrip("\\"))
    return backslashes % 2 == 1


def word_for(value: str) -> str:
    return re.sub(r"[\\#]", r"\\\g<0>", value if re.fullmatch(r"\S+", value) else f'"{value}"')


def with_key(text: str, key: str, value: str) -> str:
    """A line with this value, in the place of the one that counts, or else after its last key."""
    pairs = Line.of(text).pairs()
    own = [pair for pair in pairs if pair.key == key.lower()]
    if own:
        return text[: own[-1].value_start] + word_for(value) + text[own[-1].end :]
    return f"{text[: pairs[-1].end]} {key}={word_for(value)}{text[pairs[-1].end :]}"


def without_keys(text: str, keys: Iterable[str]) -> str:
    going = {key.lower() for key in keys}
    for pair in reversed(Line.of(text).pairs()):
        if pair.key in going:
            text = text[: pair.start].rstrip(" \t") + text[pair.end :]
    return text


def with_line_end(text: str) -> str:
    return text + "\n" if text and not text.endswith("\n") else text


def settings_in(text: str) -> dict[str, str]:
    return {key: value for line in lines(text) for key, value in line.settings().items()}
