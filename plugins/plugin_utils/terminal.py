"""Text for a terminal: lines that fit, and lists that end with where the rest is."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence

from ..module_utils._model.errors import USE_VERBOSE, Lists

WIDTH = 100
CONTINUED = "    "  # starts each line that continues the one before it


def wrapped(paragraphs: Iterable[str]) -> list[str]:
    """Lines of at most WIDTH characters. A word is split only if it is longer than a line."""
    wrapper = textwrap.TextWrapper(WIDTH, subsequent_indent=CONTINUED, break_on_hyphens=False)
    return [line for paragraph in paragraphs for line in wrapper.wrap(printable(paragraph))]


def printable(text: str) -> str:
    """Control characters are spelled out, so that no text can move the cursor or change the colour."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\t" else ascii(char)[1:-1] for char in text)


def table(rows: Sequence[Sequence[str]], indent: int) -> list[str]:
    """A row of one cell is a remark, and may run through the columns."""
    widths = [max(map(len, column)) for column in zip(*(row for row in rows if len(row) > 1))]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths)) for row in rows)
    return [" " * indent + printable(line.rstrip()) for line in lines]


def first_lines(lines: Sequence[str], most: int, what: str = "", rest: str = USE_VERBOSE) -> list[str]:
    """If there are too many lines, the last one says how many are left out, and where they are."""
    if Lists.are_whole or len(lines) <= most + 1:
        return list(lines)
    more = f"more {what}" if what else "more"
    return [*lines[:most], f"... and {len(lines) - most} {more} ({rest})"]


def abridged(text: str, most: int, rest: str = USE_VERBOSE) -> str:
    """The start and the end of a long text. A message often ends with what to do."""
    if Lists.are_whole or len(text) <= most + WIDTH:
        return text
    half = most // 2
    return f"{text[:half]} [... {len(text) - 2 * half} more characters ({rest}) ...] {text[-half:]}"


def paragraphs(lines: Iterable[str]) -> list[tuple[str, ...]]:
    """Wrapped lines, with those of one paragraph together."""
    found: list[tuple[str, ...]] = []
    for line in lines:
        if found and line.startswith(CONTINUED):
            found[-1] += (line,)
        else:
            found.append((line,))
    return found
