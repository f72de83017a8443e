"""Changing slurm.conf: on the controller, and on each host that has its own copy."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .._model.errors import SlurmError
from .._model.objects import State, Values
from . import files
from .conf import Conf, edited, lines, read_text
from .runner import Command, Runner


@dataclass(frozen=True)
class ConfEdit:
    conf: Conf
    texts: Mapping[str, str]  # partition: its new line

    @property
    def changed(self) -> dict[str, list[str]]:
        return self.conf.with_lines(self.texts)

    @property
    def digest(self) -> str:
        """Of what Slurm would parse, so without comments and spacing."""
        words = [line.content.split() for line in lines(self.conf.flattened(self.changed))]
        return hashlib.sha256(ascii(list(filter(None, words))).encode()).hexdigest()

    def diff(self) -> Iterator[dict[str, str]]:
        for path in self.changed:
            names = [name for name, line in self.conf.partitions.items() if line.path == path and name in self.texts]
            pairs = [(self.conf.partitions[name].text, self.texts[name]) for name in names]
            before, after = (
                "".join(pair[side].rstrip("\n") + "\n" for pair in pairs if pair[0] != pair[1]) for side in (0, 1)
            )
            yield {
                "before_header": path,
                "after_header": path,
                "before": _printable(before),
                "after": _printable(after),
            }

    def check(self, runner: Runner) -> None:
        """Have Slurm parse the result, without writing it anywhere. A bad file would stop slurmctld."""
        for path in self.changed:
            if not os.access(os.path.dirname(path), os.W_OK):
                raise SlurmError(f"{path} cannot be replaced by this user. Run as root, or set edit_conf to false.")
        with open(os.memfd_create("slurm.conf"), "wb") as file:
            file.write(_bytes(self.conf.flattened(self.changed)))
            file.flush()
            place = {"SLURM_CONF": f"/proc/self/fd/{file.fileno()}"}
            output = runner.attempt(Command(["scontrol", "show", "hostnames", "a"]), place, pass_fds=(file.fileno(),))
        if output.code:
            raise SlurmError(f"Slurm would not accept {self.conf.path} after the edit. It said: {output.text}")

    def install(self) -> None:
        for path, new in self.changed.items():
            if read_text(path) != "".join(self.conf.files[path]):
                raise SlurmError(f"Somebody changed {path} during this run. Run again.")
            try:
                files.replace(path, _bytes("".join(new)))
            except OSError as error:
                raise SlurmError(f"{path} could not be replaced, and is as it was: {error}") from None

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
        }


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _printable(text: str) -> str:
    return _bytes(text).decode(errors="replace")


def _identity(conf: Conf) -> list[str]:
    """The same on hosts that share these very files."""
    return [f"{found.st_ino} {found.st_size} {found.st_mtime_ns}" for found in map(os.stat, conf.files)]


def controller_edit(conf: Conf, wanted: State, originals: Mapping[str, str]) -> tuple[ConfEdit, dict[str, str]]:
    """The edit, and each line as it was found. A line that somebody else has changed since counts as found anew."""
    texts, found = {}, dict(originals)
    for key, values in wanted.items():
        line = conf.partitions[key.name]
        if not _leads_to(found.get(key.name, line.text), line.defaults, line.values, line.text):
            found[key.name] = line.text
        texts[key.name] = edited(found.setdefault(key.name, line.text), line.defaults, values)
    return ConfEdit(conf, texts), found


def _leads_to(start: str, defaults: Mapping[str, str], values: Values, text: str) -> bool:
    try:
        return edited(start, defaults, values) == text
    except SlurmError:
        return False


def copy_edit(source: Mapping[str, Any]) -> ConfEdit | None:
    """The edit of this host's own copy. None if it has none, as in a configless cluster, or shares the controller's."""
    if not os.path.exists(source["path"]):
        return None
    conf = Conf.load(source["path"], source["cluster"])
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
    return ConfEdit(conf, texts)
