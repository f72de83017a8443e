"""Rosters: an account's members from a CSV file, as a registrar or a spreadsheet exports it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..module_utils._model.errors import BadValue, Path, listed, suggestion
from .source import Source
from .user_files import DELIMITERS, Row, content_of, decoded, existing, is_workbook, lines_of, rows_from

_LOGIN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]*")
_TOTAL = re.compile(r"(Grand )?(Totals?|TOTALS?)($|[ :])")
_MOST_TITLE_LINES = 50
_MOST_FAULTS = 10


def accounts_with_rosters(policy: Mapping[str, Any]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each with its place. Those of temporary entries too."""
    parts: list[tuple[Path, Any]] = [((), policy)]
    parts += [(("temporary", index), entry) for index, entry in enumerate(policy.get("temporary", ())) if entry]
    for path, part in parts:
        for name, body in part.get("accounts", {}).items():
            if body and "users_from" in body:
                yield (*path, "accounts", name), body


def read_roster(given: str, column: str, folders: Sequence[str]) -> dict[str, int]:
    """Each login with its line. Raises BadValue, since a row that was skipped would remove somebody."""
    path = existing(given, folders)
    file, content = str(path), content_of(path, "Export only the members of this account.")
    if is_workbook(content):
        raise BadValue(f"{Source(file)} is a workbook. Save it as CSV.")
    lines = lines_of(decoded(content, path))
    header, delimiter, index = _find_header(lines, column, file)
    logins: dict[str, int] = {}
    faults = []
    rows = list(rows_from(lines, header.line, delimiter, file))[1:]
    if rows and _is_total(rows[-1], index):
        rows.pop()
    for row in rows:
        if row.cells == header.cells:
            continue  # as where the exports of two sections were put together
        login = unicodedata.normalize("NFKC", row.cells[index]).strip() if index < len(row.cells) else ""
        if any(row.cells[len(header.cells) :]):
            fault = f"this row has more cells than the header. Put quotes around a text with {delimiter!r} in it."
        elif not login:
            fault = f"this row has nothing under {column}. Fill that in, or delete the row."
        elif not _LOGIN.fullmatch(login):
            fault = f"{login!r} is not a login. Correct it, or delete the row."
        else:
            logins.setdefault(login, row.line)
            continue
        faults.append(f"{Source(file, row.line)}: {fault}")
    if faults:
        more = [f"{len(faults) - _MOST_FAULTS} more rows are wrong too."] if len(faults) > _MOST_FAULTS else []
        raise BadValue(" ".join([*faults[:_MOST_FAULTS], *more]))
    if not logins:
        raise BadValue(
            f"{Source(file, header.line)}: the roster has only its header, which would remove all its members. "
            "Export it again, or take out users_from."
        )
    return logins


def _is_total(row: Row, index: int) -> bool:
    """A spreadsheet's last row. A student whose name is Total still has a login beside it."""
    label, *others = (cell for cell in row.cells if cell)
    has_login = any(cell in others and not cell.isdecimal() for cell in row.cells[index : index + 1])
    return bool(_TOTAL.match(label)) and not has_login


def _heading(cell: str) -> str:
    """`Net ID` and `netid` are the same."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", cell).casefold())


def _find_header(lines: Sequence[str], column: str, file: str) -> tuple[Row, str, int]:
    """With the delimiter, and the column's place. Title rows may stand above it."""
    rows = list(_first_rows(lines, file))
    having = [(row, delimiter) for row, delimiter in rows if _heading(column) in map(_heading, row.cells)]
    if not having:
        if not rows:
            raise BadValue(
                f"{Source(file, 1)}: the roster is empty, which would remove all its members. Export it again."
            )
        widest = max((row for row, __ in rows), key=lambda row: sum(map(bool, row.cells)))
        hint = suggestion(column, widest.cells) or f" It has {listed(filter(None, widest.cells))}."
        raise BadValue(f"{Source(file, widest.line)}: there is no column {column}.{hint}")
    header, delimiter = min(having, key=lambda found: (found[0].line, -len(found[0].cells)))
    places = [index for index, cell in enumerate(header.cells) if _heading(cell) == _heading(column)]
    if len(places) > 1:
        raise BadValue(f"{Source(file, header.line)}: the column {column} stands twice. Rename one.")
    return header, delimiter, places[0]


def _first_rows(lines: Sequence[str], file: str) -> Iterator[tuple[Row, str]]:
    """Each of the first lines, as each delimiter splits it."""
    for line in range(1, min(len(lines), _MOST_TITLE_LINES) + 1):
        for delimiter in DELIMITERS:
            try:
                row = next(rows_from(lines[: line + _MOST_TITLE_LINES], line, delimiter, file), None)
            except BadValue:
                continue  # quotes that another delimiter explains
            if row and row.line == line:
                yield row, delimiter
