"""Ledger files: YAML, or CSV as spreadsheets save it."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from ..module_utils._model.errors import BadValue, suggestion
from .size import MOST_FILE_BYTES, check_size
from .source import Source

_SUFFIXES = (".csv", ".tsv", ".yml", ".yaml")
_COLUMNS = ("id", "job", "start", "user", "account", "partition", "refund", "charge", "method", "reason")
_NOTES = ("note", "notes", "comment", "comments", "remark", "remarks")  # for people; not read
_OTHER_NAMES = {"job_id": "job", "jobid": "job"}


def existing(given: str, folders: Sequence[str]) -> Path:
    places = [Path(folder, Path(given).expanduser()).absolute() for folder in folders]
    path = next((place for place in places if place.exists()), None)
    if path is None:
        raise BadValue(f"there is no {' or '.join(dict.fromkeys(map(str, places)))}. Restore it, or take it out.")
    return path


def ledger_paths(given: str, folders: Sequence[str]) -> list[Path]:
    """A file that is missing is an error. Read as empty, it would reverse its entries."""
    path = existing(given, folders)
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES and not file.name.startswith("."))


def read_ledger_file(path: Path) -> tuple[Any, Source]:
    """The entries, and where each stands."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_FILE_BYTES + 1)
    except OSError as error:
        raise BadValue(f"{path} cannot be read: {error.strerror}.") from None
    if len(content) > MOST_FILE_BYTES:
        raise BadValue(f"{path} has more than {MOST_FILE_BYTES >> 20} MB. Split it, or close the ledger's old entries.")
    if path.suffix.lower() not in _SUFFIXES or b"PK\x03\x04" in content[:4]:
        raise BadValue(f"{path} is not a CSV or YAML file. Save it as one, with a name that ends in .csv or .yml.")
    text = _decoded(content, path)
    return _yaml(text, str(path)) if path.suffix.lower() in (".yml", ".yaml") else _csv(text, str(path))


def _decoded(content: bytes, path: Path) -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ["utf-16"] if wide else ["utf-8-sig", "cp1252"]:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise BadValue(f"{path} is not text in an encoding that can be told. Save it as UTF-8.")


def _yaml(text: str, file: str) -> tuple[Any, Source]:
    try:
        check_size(node := yaml.compose(text, yaml.SafeLoader))
        data = yaml.safe_load(text)
    except (BadValue, RecursionError) as error:
        raise BadValue(
            f"{Source(file)}: {error if isinstance(error, BadValue) else 'this is nested too deep.'}"
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        raise BadValue(
            f"{Source(file, mark.line + 1 if mark else 0)} is not valid YAML: {getattr(error, 'problem', error)}."
        ) from None
    source = Source(file, 1, node)
    if isinstance(data, dict) and list(data) == ["slurm_policy_ledger"]:
        return data["slurm_policy_ledger"], source.child("slurm_policy_ledger")
    if data is None and not text.strip():
        raise BadValue(f"{Source(file)} is empty, which would reverse its entries. If that is meant, write [] into it.")
    return [] if data is None else data, source


def _name(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip().lower())
    return _OTHER_NAMES.get(name, name)


def _rows(text: str, delimiter: str, file: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadValue(f"{Source(file, line)} cannot be read as CSV: {error}. Check its quotes.") from None


def _header(text: str, file: str) -> tuple[int, str]:
    """The line of the header, and the delimiter. Title rows may stand above it."""
    for number, line in enumerate(io.StringIO(text, newline=""), start=1):
        for delimiter in ",;\t":
            if {"id", "reason"} <= {_name(cell.strip().strip('"')) for cell in line.split(delimiter)}:
                return number, delimiter
    raise BadValue(
        f"{Source(file)} has no header. Add a row with the columns id, reason and others of {', '.join(_COLUMNS)}."
    )


def _csv(text: str, file: str) -> tuple[Any, Source]:
    top, delimiter = _header(text, file)
    body = "\n" * (top - 1) + "".join(list(io.StringIO(text, newline=""))[top - 1 :])
    (__, header), *rows = _rows(body, delimiter, file)
    names = [_name(cell) for cell in header]
    for name in filter(None, names):
        if name not in (*_COLUMNS, *_NOTES) or names.count(name) > 1:
            hint = suggestion(name, set(_COLUMNS) - set(names)) or " Remove it, or call it note."
            raise BadValue(f"{Source(file, top)}: the column {name} is unknown, or stands twice.{hint}")
    entries = []
    for line, cells in rows:
        if any(cell for index, cell in enumerate(cells) if index >= len(names) or not names[index]):
            raise BadValue(
                f"{Source(file, line)} has a cell under no column. Put quotes around a text with {delimiter!r} in it."
            )
        try:
            entries.append({name: _value(name, cell) for name, cell in zip(names, cells) if cell and name in _COLUMNS})
        except BadValue as error:
            raise BadValue(f"{Source(file, line)}: {error}") from None
    return entries, Source(file, top, rows=tuple(line for line, __ in rows))


def _value(name: str, cell: str) -> Any:
    if name == "method":
        return cell.lower()
    if name not in ("refund", "charge"):
        return cell
    if "=" not in cell:
        return _with_point(cell[:-1].strip()) + "%" if cell.endswith("%") else cell
    pairs = re.findall(r"([^\s,;=]+)\s*=\s*(\S+?)(?:[\s,;]+(?=[^\s,;=]+\s*=)|$)", cell)
    amounts = {key.lower(): _with_point(number) for key, number in pairs}
    if len(amounts) != cell.count("=") or re.sub(r"[\s,;]", "", cell) != re.sub(
        r"[\s,;]", "", "".join(map("=".join, pairs))
    ):
        raise BadValue(
            f"{cell!r} cannot be read. Write amounts as in raw_usage=100, or in minutes as in cpu=60 gres/gpu=30."
        )
    raw = {"raw_usage": amounts.pop("raw_usage")} if "raw_usage" in amounts else {}
    return {**raw, **({"tres_minutes": amounts} if amounts else {})}


def _with_point(number: str) -> str:
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", number):
        raise BadValue(
            f"{number} can be read with thousands or with decimals. Write it without a separator, or add a 0."
        )
    return number.replace(",", ".")
