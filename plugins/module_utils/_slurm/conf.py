"""slurm.conf and its includes as text. An edit changes the keys that it is about, and no other byte."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .._model.errors import SlurmError
from .._model.fields import FIELDS
from .._model.objects import PARTITION, Key, State, Values, overlaid

_FIELDS = {field.key.lower(): field for field in FIELDS[PARTITION].values()}
_PAIR = re.compile(r'\s*([\w.]+)\s*[-*+/]?=\s*(?:"([^"]*)"|(\S+))')
_INCLUDE = re.compile(r"include\s+(\S+)\s*", re.I)
_CODE = re.compile(r"(?:[^\\#\n]|\\[^\n]?)*")
# How an own value overrides what PartitionName=DEFAULT gives. Slurm has no way to say "no partition QOS".
_OVERRIDES = {"allow_qos": "ALL", "deny_qos": '""'}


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


def _managed(settings: Mapping[str, str]) -> Values:
    return overlaid({field.name: field.type.read(settings.get(key, "")) for key, field in _FIELDS.items()}, {})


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


def edited(text: str, defaults: Mapping[str, str], wanted: Values) -> str:
    """A partition's line with the wanted values. A key whose value is right by meaning is left as it is spelled."""
    inherited = _managed(defaults)
    for field in _FIELDS.values():
        line, value = Line.of(text), wanted.get(field.name, "")
        if _managed({**defaults, **line.settings()}).get(field.name, "") == value:
            continue
        pairs = line.pairs()
        own = [pair for pair in pairs if pair.key == field.key.lower()]
        if value == inherited.get(field.name, ""):
            for pair in reversed(own):
                text = text[: pair.start].rstrip(" \t") + text[pair.end :]
            continue
        if not value and field.name not in _OVERRIDES:
            raise SlurmError(
                f"partition {pairs[0].value} gets its QOS from PartitionName=DEFAULT, and slurm.conf has no way to "
                "undo that for one partition. Move QOS= from the DEFAULT line to the partitions that need it."
            )
        word = (f'"{value}"' if re.search(r"\s", value) else value).replace("#", r"\#") or _OVERRIDES[field.name]
        if own:
            text = text[: own[-1].value_start] + word + text[own[-1].end :]
        else:
            text = f"{text[: pairs[-1].end]} {field.key}={word}{text[pairs[-1].end :]}"
    return text


class PartitionLine(NamedTuple):
    path: str
    position: int  # among the file's logical lines
    text: str
    defaults: Mapping[str, str]  # from the PartitionName=DEFAULT lines before it

    @property
    def settings(self) -> dict[str, str]:
        return {**self.defaults, **Line.of(self.text).settings()}

    @property
    def values(self) -> Values:
        return _managed(self.settings)


@dataclass(frozen=True)
class Conf:
    path: str
    files: Mapping[str, list[str]]  # real path: the texts of its logical lines
    includes: Mapping[tuple[str, int], list[str]]  # path and index of an Include line: the files that it brings in
    partitions: Mapping[str, PartitionLine]

    @classmethod
    def load(cls, path: str, cluster: str) -> Conf:
        loader = _Loader(os.path.dirname(path), cluster)
        loader.load(path, ())
        return cls(path, loader.files, loader.includes, loader.partitions)

    def state(self) -> State:
        return {Key(PARTITION, name): line.values for name, line in self.partitions.items()}

    def with_lines(self, texts: Mapping[str, str]) -> dict[str, list[str]]:
        """The files that change when these partitions get these lines."""
        changed: dict[str, list[str]] = {}
        for name, text in texts.items():
            line = self.partitions[name]
            if text != line.text:
                changed.setdefault(line.path, list(self.files[line.path]))[line.position] = text
        return changed

    def flattened(self, changed: Mapping[str, list[str]], path: str = "") -> str:
        """The whole configuration as one text."""
        path = path or os.path.realpath(self.path)
        return "".join(
            "".join(self.flattened(changed, other) + "\n" for other in self.includes[path, index])
            if (path, index) in self.includes
            else text
            for index, text in enumerate(changed.get(path, self.files[path]))
        )


def local_settings(bin_dir: str | None) -> dict[str, str]:
    """The settings in this host's slurm.conf, for when slurmctld cannot be asked. Empty if there is none to read."""
    beside = [
        os.path.join(folder, "../etc/slurm.conf") for folder in (bin_dir, "/usr/local/bin", "/opt/slurm/bin") if folder
    ]
    places = [os.environ.get("SLURM_CONF", ""), "/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", *beside]
    try:
        path = next(filter(os.path.isfile, places))
        cluster = _settings(read_text(path)).get("clustername", "")
        return _settings(Conf.load(path, cluster.lower()).flattened({}))
    except (StopIteration, SlurmError):
        return {}


def _settings(text: str) -> dict[str, str]:
    return {key: value for line in lines(text) for key, value in line.settings().items()}


def read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="surrogateescape")
    except OSError as error:
        raise SlurmError(f"{path} cannot be read: {error.strerror}. Run on the controller, as root.") from None


class _Loader:
    def __init__(self, folder: str, cluster: str) -> None:
        self.folder = folder
        self.cluster = cluster
        self.files: dict[str, list[str]] = {}
        self.includes: dict[tuple[str, int], list[str]] = {}
        self.partitions: dict[str, PartitionLine] = {}
        self.defaults: dict[str, str] = {}

    def load(self, given: str, above: tuple[str, ...]) -> str:
        path = os.path.realpath(given)
        if path in above:
            raise SlurmError(f"{given} includes itself. Remove that Include line.")
        parsed = list(lines(read_text(path)))
        self.files[path] = [line.text for line in parsed]
        for index, line in enumerate(parsed):
            include = _INCLUDE.fullmatch(line.content)
            pairs = line.pairs()
            if include:
                name = os.path.join(self.folder, include.group(1).replace("%c", self.cluster))
                names = sorted(glob.glob(name)) if "*" in name else [name]
                self.includes[path, index] = [self.load(other, (*above, path)) for other in names]
            elif pairs and pairs[0].key == "partitionname":
                self._partition(pairs[0].value, line, PartitionLine(path, index, line.text, self.defaults))
        return path

    def _partition(self, name: str, line: Line, found: PartitionLine) -> None:
        if name.upper() == "DEFAULT":
            self.defaults = {**self.defaults, **line.settings()}
        elif name in self.partitions:
            places = " and ".join(self._place(other) for other in (self.partitions[name], found))
            raise SlurmError(f"{places} both define partition {name}, which would stop slurmctld. Remove one.")
        else:
            self.partitions[name] = found

    def _place(self, line: PartitionLine) -> str:
        before = "".join(self.files[line.path][: line.position])
        return f"{line.path}:{len(before.splitlines()) + 1}"
