"""An edit of slurm.conf and its includes. It changes the lines that it is about, and no other byte."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..._model.errors import SlurmError
from ..._model.generated import GeneratedPartition
from ..._model.objects import State, Values
from ..._model.serial import serializable
from .generated import add_partition_edits
from .hook_lines import Edits, add_hook_edits
from .lists import add_list_edits
from .parsed import Conf
from .partition_line import edited
from .syntax import lines


@serializable
class Replacement(NamedTuple):
    old_digest: str  # of the file as it was read
    text: str


Replacements = Mapping[str, Replacement]  # by path


class ChangedLines(NamedTuple):
    path: str
    going: list[str]
    coming: list[str]


@dataclass(frozen=True)
class ConfEdit:
    conf: Conf
    texts: Mapping[str, str] = field(default_factory=dict)  # partition: its new line
    hooks: Mapping[str, bool] = field(default_factory=dict)  # whether each is to be ours
    generated: Sequence[GeneratedPartition] | None = None  # all that there are to be; None keeps those that there are
    lists: Mapping[str, str] = field(default_factory=dict)  # a key that lists objects: its new value

    @cached_property
    def changed(self) -> dict[str, list[str]]:
        """For each file that changes, what stands in place of each of its lines."""
        conf = self.conf
        edits: Edits = {}
        for name, text in self.texts.items():
            edits[conf.partitions[name].path, conf.partitions[name].position] = text
        add_partition_edits(conf, self.texts, self.generated, edits)
        add_list_edits(conf, self.lists, edits)
        add_hook_edits(conf, self.hooks, edits)
        files: dict[str, list[str]] = {}
        for (path, position), text in edits.items():
            files.setdefault(path, list(conf.files[path]))[position] = text
        return {path: new for path, new in files.items() if "".join(new) != "".join(conf.files[path])}

    @property
    def result(self) -> str:
        """The whole configuration afterwards, as one text."""
        return self.conf.flattened(self.changed)

    @cached_property
    def digest(self) -> str:
        """Of what Slurm would parse, so without comments and spacing."""
        words = [line.content.split() for line in lines(self.result)]
        return digest_of(ascii(list(filter(None, words))))

    def differences(self) -> Iterator[ChangedLines]:
        for path, new in self.changed.items():
            before, after = _printable_lines(self.conf.files[path]), _printable_lines(new)
            common = set(before) & set(after)
            going, coming = ([text for text in side if text not in common] for side in (before, after))
            yield ChangedLines(path, going, coming)

    def diff(self) -> Iterator[dict[str, str]]:
        for path, going, coming in self.differences():
            yield {"before_header": path, "after_header": path, "before": "".join(going), "after": "".join(coming)}

    @property
    def replacements(self) -> Replacements:
        old = self.conf.source.texts
        return {path: Replacement(digest_of(old[path]), text) for path, text in self._new_texts().items()}

    @property
    def reversal(self) -> Replacements:
        """What undoes `replacements`."""
        old = self.conf.source.texts
        return {path: Replacement(digest_of(text), old[path]) for path, text in self._new_texts().items()}

    def _new_texts(self) -> dict[str, str]:
        return {path: self.conf.as_saved(path, new) for path, new in self.changed.items()}


def moves_hook(conf: Conf, key: str, on: bool) -> bool:
    """Whether slurm.conf has to change for this hook to be ours, or no longer ours."""
    return bool(ConfEdit(conf, hooks={key: on}).changed)


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def digest_of(text: str) -> str:
    return hashlib.sha256(as_bytes(text)).hexdigest()


def _printable_lines(texts: list[str]) -> list[str]:
    return [as_bytes(line.text).decode(errors="replace") for line in lines("".join(texts))]


def partition_lines(conf: Conf, wanted: State, originals: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The new lines, and each as it was found. A line that somebody else has changed since counts as found anew."""
    texts, found = {}, dict(originals)
    for key, values in wanted.items():
        line = conf.partitions[key.name]
        if not _leads_to(found.get(key.name, line.text), line.defaults, line.values, line.text):
            found[key.name] = line.text
        texts[key.name] = edited(found.setdefault(key.name, line.text), line.defaults, values)
    return texts, found


def _leads_to(start: str, defaults: Mapping[str, str], values: Values, text: str) -> bool:
    try:
        return edited(start, defaults, values) == text
    except SlurmError:
        return False
