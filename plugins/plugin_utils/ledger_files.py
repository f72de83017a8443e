"""Ledger files: YAML, or CSV as spreadsheets save it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import yaml

from ..module_utils._model.dates import as_one_column
from ..module_utils._model.errors import BadValue, suggestion
from .size import check_size
from .source import Source
from .user_files import DELIMITERS, content_of, decoded, existing, is_workbook, lines_of, rows_from

YAML_SUFFIXES = (".yml", ".yaml")
_SUFFIXES = (".csv", ".tsv", *YAML_SUFFIXES)
_COLUMNS = ("id", "job", "start", "user", "account", "partition", "refund", "charge", "method", "reason")
_NOTES = ("note", "notes", "comment", "comments", "remark", "remarks")  # for people; not read
_OTHER_NAMES = {"job_id": "job", "jobid": "job"}
_SEPARATOR = re.compile(r"[\s,;]")
# name=number. The number may have a decimal comma, so it ends only where the next name= begins, or the cell ends.
_NAMED_AMOUNT = re.compile(r"([^\s,;=]+)\s*=\s*(\S+?)(?:[\s,;]+(?=[^\s,;=]+\s*=)|$)")


def ledger_paths(given: str, folders: Sequence[str]) -> list[Path]:
    """A file that is missing is an error. Read as empty, it would reverse its entries."""
    path = existing(given, folders)
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES and not file.name.startswith("."))


def read_ledger_file(path: Path) -> tuple[Any, Source]:
    """The entries, and where each stands."""
    content = content_of(path, "Split it, or close the ledger's old entries.")
    if path.suffix.lower() not in _SUFFIXES or is_workbook(content):
        raise BadValue(f"{path} is not a CSV or YAML file. Save it as one, with a name that ends in .csv or .yml.")
    text = decoded(content, path)
    if path.suffix.lower() in YAML_SUFFIXES:
        return _read_yaml(text, str(path))
    return _read_csv(text, str(path))


def _read_yaml(text: str, file: str) -> tuple[Any, Source]:
    try:
        node = yaml.compose(text, yaml.SafeLoader)
        check_size(node)
        data = yaml.safe_load(text)
    except BadValue as error:
        raise BadValue(f"{Source(file)}: {error}") from None
    except RecursionError:
        raise BadValue(f"{Source(file)}: this is nested too deep.") from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = Source(file, mark.line + 1) if mark else Source(file)
        raise BadValue(f"{place} is not valid YAML: {getattr(error, 'problem', error)}.") from None
    source = Source(file, 1, node)
    if isinstance(data, dict) and list(data) == ["slurm_policy_ledger"]:
        return data["slurm_policy_ledger"], source.child("slurm_policy_ledger")
    if not text.strip():
        raise BadValue(f"{Source(file)} is empty, which would reverse its entries. If that is meant, write [] into it.")
    if data is None:  # it has only comments
        return [], source
    return data, source


def _read_csv(text: str, file: str) -> tuple[Any, Source]:
    lines = lines_of(text)
    header_line, delimiter = _find_header(lines, file)
    header, *rows = rows_from(lines, header_line, delimiter, file)
    columns = [_column_name(cell) for cell in header.cells]
    _check_columns(columns, Source(file, header_line))
    if not rows:
        raise BadValue(
            f"{Source(file)} has only its header, which would reverse its entries. If that is meant, delete the file "
            "from its folder, or take it out of the list."
        )
    entries = []
    for row in rows:
        place = Source(file, row.line)
        if any(cell and not column for column, cell in zip_longest(columns, row.cells)):
            raise BadValue(f"{place} has a cell under no column. Put quotes around a text with {delimiter!r} in it.")
        try:
            entries.append(_entry(columns, row.cells))
        except BadValue as error:
            raise BadValue(f"{place}: {error}") from None
    settled = as_one_column(entry["start"] for entry in entries if "start" in entry)
    for entry in entries:
        if entry.get("start") in settled:
            entry["start"] = settled[entry["start"]]
    return entries, Source(file, header_line, rows=tuple(row.line for row in rows))


def _find_header(lines: Sequence[str], file: str) -> tuple[int, str]:
    """The line of the header, and the delimiter. Title rows may stand above it."""
    for number, line in enumerate(lines, start=1):
        for delimiter in DELIMITERS:
            columns = {_column_name(cell.strip().strip('"')) for cell in line.split(delimiter)}
            if "id" in columns and "reason" in columns:
                return number, delimiter
    raise BadValue(
        f"{Source(file)} has no header. Add a row with the columns id, reason and others of {', '.join(_COLUMNS)}."
    )


def _column_name(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip().lower())
    return _OTHER_NAMES.get(name, name)


def _check_columns(columns: Sequence[str], header: Source) -> None:
    """A column may have no name, as long as it has no cells."""
    for name in filter(None, columns):
        if name not in (*_COLUMNS, *_NOTES) or columns.count(name) > 1:
            hint = suggestion(name, set(_COLUMNS) - set(columns)) or " Remove it, or call it note."
            raise BadValue(f"{header}: the column {name} is unknown, or stands twice.{hint}")


def _entry(columns: Sequence[str], cells: Sequence[str]) -> dict[str, Any]:
    """As it would be written in YAML."""
    entry: dict[str, Any] = {}
    for column, cell in zip(columns, cells):
        if not cell or column in _NOTES:
            continue
        if column in ("refund", "charge"):
            entry[column] = _amount(cell)
        elif column == "job":
            entry[column] = _job_id(cell)
        elif column == "method":
            entry[column] = cell.lower()
        else:
            entry[column] = cell
    return entry


def _job_id(cell: str) -> str:
    """Without what a spreadsheet adds to a number. 1.241 may be a job's step, and 1.2E+07 is rounded, so those stay."""
    cell = unicodedata.normalize("NFKC", cell)
    if re.fullmatch(r"[0-9]{1,3}([, '][0-9]{3})+|[0-9]{1,3}(\.[0-9]{3}){2,}", cell):
        return re.sub(r"[^0-9]", "", cell)
    scientific = re.fullmatch(r"([1-9])[.,]([0-9]+)E\+([0-9]+)", cell.upper())
    if scientific and len(scientific[2]) == int(scientific[3]):
        return scientific[1] + scientific[2]
    return re.sub(r"[.,]00?$", "", cell)


def _amount(cell: str) -> str | dict[str, Any]:
    if "=" in cell:
        return _named_amounts(cell)
    if cell.endswith("%"):
        return _with_point(cell[:-1].strip()) + "%"
    return cell


def _named_amounts(cell: str) -> dict[str, Any]:
    """`raw_usage=2,5 cpu=60` gives {"raw_usage": "2.5", "tres_minutes": {"cpu": "60"}}."""
    pairs = _NAMED_AMOUNT.findall(cell)
    numbers = {name.lower(): _with_point(number) for name, number in pairs}
    understood = "".join(f"{name}={number}" for name, number in pairs)
    if len(numbers) != cell.count("=") or _SEPARATOR.sub("", cell) != _SEPARATOR.sub("", understood):
        raise BadValue(
            f"{cell!r} cannot be read. Write amounts as in raw_usage=100, or in minutes as in cpu=60 gres/gpu=30."
        )
    amounts: dict[str, Any] = {}
    if "raw_usage" in numbers:
        amounts["raw_usage"] = numbers.pop("raw_usage")
    if numbers:
        amounts["tres_minutes"] = numbers
    return amounts


def _with_point(number: str) -> str:
    """With a decimal point in place of a decimal comma."""
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", number):
        raise BadValue(
            f"{number} can be read with thousands or with decimals. Write it without a separator, or add a 0."
        )
    return number.replace(",", ".")
