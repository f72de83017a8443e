"""Files that an inventory names, as people and spreadsheets save them."""

from __future__ import annotations

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..module_utils._model.errors import BadValue
from .size import MOST_FILE_BYTES
from .source import Source

DELIMITERS = ",;\t"


class Row(NamedTuple):
    line: int  # on which it begins
    cells: list[str]


def existing(given: str, folders: Sequence[str]) -> Path:
    """A path that may be relative, in the first of these folders that has it."""
    places = [Path(folder, Path(given).expanduser()).absolute() for folder in folders]
    path = next((place for place in places if place.exists()), None)
    if path is None:
        raise BadValue(f"there is no {' or '.join(dict.fromkeys(map(str, places)))}. Restore it, or take it out.")
    return path


def content_of(path: Path, if_too_large: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_FILE_BYTES + 1)
    except OSError as error:
        raise BadValue(f"{path} cannot be read: {error.strerror}.") from None
    if len(content) > MOST_FILE_BYTES:
        raise BadValue(f"{path} has more than {MOST_FILE_BYTES >> 20} MB. {if_too_large}")
    return content


def is_workbook(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def decoded(content: bytes, path: Path) -> str:
    encodings = ["utf-8-sig", "cp1252"]
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    for encoding in encodings:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise BadValue(f"{path} is not text in an encoding that can be told. Save it as UTF-8.")


def lines_of(text: str) -> list[str]:
    return list(io.StringIO(text, newline=""))


def rows_from(lines: Sequence[str], first_line: int, delimiter: str, file: str) -> Iterator[Row]:
    """Those that are not empty. A quoted cell may span lines."""
    reader = csv.reader(lines[first_line - 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            row = Row(line, [cell.strip() for cell in cells])
            if any(row.cells):
                yield row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise BadValue(f"{Source(file, line)} cannot be read as CSV: {error}. Check its quotes.") from None
