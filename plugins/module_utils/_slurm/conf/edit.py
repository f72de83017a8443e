"""Changing slurm.conf: on the controller, and on each host that has its own copy."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..._model.command import Command
from ..._model.errors import SlurmError
from ..._model.generated import GeneratedPartition
from ..._model.objects import State, Values
from .. import files
from ..runner import Runner
from .generated import line_edits
from .parsed import Conf, read_text
from .partition_line import edited
from .syntax import lines

# Path: a digest of the file as it was read, and its new text.
Replacements = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class ConfEdit:
    conf: Conf
    texts: Mapping[str, str]  # partition: its new line
    hooks: Mapping[str, bool] = field(default_factory=dict)  # whether each is to be ours
    clones: Sequence[GeneratedPartition] | None = None  # all that there are to be; None keeps those that there are

    @cached_property
    def changed(self) -> dict[str, list[str]]:
        """For each file that changes, what stands in place of each of its lines."""
        files: dict[str, list[str]] = {}
        for (path, position), text in line_edits(self.conf, self.texts, self.hooks, self.clones).items():
            files.setdefault(path, list(self.conf.files[path]))[position] = text
        return {path: new for path, new in files.items() if "".join(new) != "".join(self.conf.files[path])}

    @property
    def digest(self) -> str:
        """Of what Slurm would parse, so without comments and spacing."""
        words = [line.content.split() for line in lines(self.conf.flattened(self.changed))]
        return _digest(ascii(list(filter(None, words))))

    def differences(self) -> Iterator[tuple[str, list[str], list[str]]]:
        """Each file, with the lines that go and those that come."""
        for path, new in self.changed.items():
            before, after = (
                [_printable(one.text) for one in lines("".join(side))] for side in (self.conf.files[path], new)
            )
            common = set(before) & set(after)
            yield path, [text for text in before if text not in common], [text for text in after if text not in common]

    def diff(self) -> Iterator[dict[str, str]]:
        for path, before, after in self.differences():
            yield {"before_header": path, "after_header": path, "before": "".join(before), "after": "".join(after)}

    def check(self, runner: Runner) -> None:
        """Have Slurm parse a temporary copy of the result. A bad file would stop slurmctld."""
        for path in self.changed:
            if not os.access(os.path.dirname(path), os.W_OK):
                raise SlurmError(f"{path} cannot be replaced by this user. Run as root, or set edit_conf to false.")
        try:
            with _beside_the_others(self.conf.path, self.conf.flattened(self.changed)) as trial:
                output = runner.attempt(Command(["scontrol", "show", "hostnames", "a"]), {"SLURM_CONF": trial})
        except OSError as error:
            raise SlurmError(f"No temporary copy of slurm.conf could be made, to check it: {error}") from None
        if output.code:
            raise SlurmError(f"Slurm would not accept {self.conf.path} after the edit. It said: {output.text}")

    @property
    def replacements(self) -> Replacements:
        conf = self.conf
        return {
            path: (_digest(conf.as_saved(path, conf.files[path])), conf.as_saved(path, new))
            for path, new in self.changed.items()
        }

    @property
    def reversal(self) -> Replacements:
        """What undoes `replacements`."""
        conf = self.conf
        return {
            path: (_digest(conf.as_saved(path, new)), conf.as_saved(path, conf.files[path]))
            for path, new in self.changed.items()
        }

    def for_copies(self, cluster: str, names: Iterable[str]) -> dict[str, Any]:
        """What another host needs to make its copy equal."""
        partitions = {name: self.conf.partitions[name] for name in names if name in self.conf.partitions}
        new = {name: line._replace(text=self.texts.get(name, line.text)) for name, line in partitions.items()}
        return {
            "path": self.conf.path,
            "cluster": cluster,
            "identity": _identity(self.conf),
            "digest": self.digest,
            "partitions": {
                name: {"line": _bytes(line.text).hex(), "values": line.values} for name, line in new.items()
            },
            "hooks": self.hooks,
            "clones": self.clones,
        }


@contextmanager
def _beside_the_others(path: str, text: str) -> Iterator[str]:
    """The path of a trial slurm.conf. Slurm looks beside that for certificates and keys, so it gets links to them."""
    folder, own = os.path.split(os.path.abspath(path))
    with tempfile.TemporaryDirectory(prefix="slurm-policy-") as trial:
        for name in set(os.listdir(folder)) - {own}:
            os.symlink(os.path.join(folder, name), os.path.join(trial, name))
        with open(os.path.join(trial, own), "wb") as file:
            file.write(_bytes(text))
        yield file.name


def moves_hook(conf: Conf, key: str, on: bool) -> bool:
    return bool(ConfEdit(conf, {}, {key: on}).changed)


def install(replacements: Replacements) -> None:
    """A file that another host shares may have its new text already."""
    present = {path: read_text(path) for path in replacements}
    for path, (old, new) in replacements.items():
        if present[path] != new and _digest(present[path]) != old:
            raise SlurmError(f"Somebody changed {path} during this run. Run again.")
    for path, (__, new) in replacements.items():
        try:
            if present[path] != new:
                files.replace(path, _bytes(new))
        except OSError as error:
            raise SlurmError(f"{path} could not be replaced, and is as it was: {error}") from None


def install_all_or_none(replacements: Replacements, reversal: Replacements) -> None:
    try:
        install(replacements)
    except SlurmError:
        with suppress(SlurmError):
            install(reversal)
        raise


def _digest(text: str) -> str:
    return hashlib.sha256(_bytes(text)).hexdigest()


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _printable(text: str) -> str:
    return _bytes(text).decode(errors="replace")


def _identity(conf: Conf) -> list[str]:
    """The same on hosts that share these very files."""
    return [f"{found.st_ino} {found.st_size} {found.st_mtime_ns}" for found in map(os.stat, conf.files)]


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


def copy_edit(source: Mapping[str, Any]) -> ConfEdit | None:
    """The edit of this host's own copy. None if it has none, as in a configless cluster, or shares the controller's."""
    if not os.path.exists(source["path"]):
        return None
    conf = Conf.load(source["path"], source["cluster"], tuple(source["version"]))
    if _identity(conf) == source["identity"]:
        return None
    texts = {}
    for name, theirs in source["partitions"].items():
        line, text = conf.partitions.get(name), bytes.fromhex(theirs["line"]).decode(errors="surrogateescape")
        if line is not None:
            alike = (
                edited(text, {}, {}) == edited(line.text, {}, {})
                and line._replace(text=text).values == theirs["values"]
            )
            texts[name] = text if alike else edited(line.text, line.defaults, theirs["values"])
    clones = None if source["clones"] is None else [GeneratedPartition(*clone) for clone in source["clones"]]
    return ConfEdit(conf, texts, source["hooks"], clones)
