"""Files that features want on a host, and how they differ from those that it has."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ..._model.host import File, Host
from ..._model.host_paths import PACKAGE
from ..._model.objects import FILE, Key
from ..._plan.change import Change
from .marks import is_ours, is_settings_path, require_free

_MOST_SHOWN = 300


@dataclass(frozen=True)
class FileSet:
    """The programs come with the first settings, and go with the last."""

    wanted: Mapping[str, str | None]  # None for a file that has to go
    meanwhile: Mapping[str, str] = field(default_factory=dict)  # what such a file holds until it does
    telling_key: str = ""  # see marks.settings_in

    @property
    def kept(self) -> dict[str, str]:
        return {path: text for path, text in self.wanted.items() if text is not None}

    @property
    def needs_programs(self) -> bool:
        return any(map(is_settings_path, self.kept))

    def going(self, host: Host) -> list[str]:
        """Settings go last, since a later run knows by them that there is something to remove."""
        paths = [path for path, text in self.wanted.items() if text is None and is_ours(host, path, self.telling_key)]
        return sorted(paths, key=is_settings_path)

    def removes(self, host: Host) -> bool:
        return bool(self.going(host)) or self._removes_programs(host)

    def changes(self, host: Host) -> Iterator[Change]:
        if self.needs_programs or self._removes_programs(host):
            before = {"sha256": host.programs.installed} if host.programs.installed else None
            after = {"sha256": host.programs.shipped} if self.needs_programs else None
            yield from Change.between(Key(FILE, PACKAGE), before, after)
        for path, text in self.kept.items():
            require_free(host, path, self.telling_key)
            yield from Change.between(Key(FILE, path), _summary(host.file(path)), _summary(as_file(text)))
        for path in self.going(host):
            yield from Change.between(Key(FILE, path), _summary(host.file(path)), None)

    def _removes_programs(self, host: Host) -> bool:
        if self.needs_programs:
            return False
        return host.settings_files <= self.wanted.keys() and bool(host.programs.installed)


def as_file(text: str) -> File:
    return File(text, 0o755 if text.startswith("#!") else 0o644)


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:12]


def _summary(file: File | None) -> dict[str, str] | None:
    """For the diff: each setting of a JSON file, and a digest of any other."""
    if file is None:
        return None
    try:
        content = dict(_flattened(json.loads(file.text)))
    except ValueError:
        content = {"sha256": short_digest(file.text)}
    return {**content, "mode": f"{file.mode:o}"}


def _flattened(data: object, prefix: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(data, list) and data and isinstance(data[0], dict):
        data = dict(enumerate(data))
    if isinstance(data, dict):
        for name, value in data.items():
            yield from _flattened(value, f"{prefix}{name}.")
    elif prefix != "format.":
        text = data if isinstance(data, str) and data.isascii() else json.dumps(data)
        if len(text) > _MOST_SHOWN:
            text = f"{text[:_MOST_SHOWN]}... ({short_digest(text)})"
        yield prefix.removesuffix("."), text
