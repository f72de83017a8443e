"""Files that features install on a host. The programs are there for as long as any settings are."""

from __future__ import annotations

import contextlib
import glob
import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping

from .._model.errors import PolicyError
from .._model.objects import FILE, Key
from .._plan.changes import Change
from .._programs.host import NODE_SETTINGS, SETTINGS, STATE, make_folder
from .._slurm import files
from .._slurm.conf_generated import LIBRARY
from .programs import PACKAGE, sources

_MOST_SHOWN = 300


def read(path: str) -> str | None:
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="surrogateescape")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise PolicyError(f"{path} cannot be read: {error.strerror}. Run as root.") from None


@contextlib.contextmanager
def writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PolicyError(f"{path} cannot be written: {error}. Make room or run as root, and run again.") from None


def settings_files(folder: str = "**") -> set[str]:
    return set(glob.glob(f"{SETTINGS}/{folder}/*.json", recursive=True))


def _mode(text: str) -> int:
    return 0o755 if text.startswith("#!") else 0o644


def _is_installed(path: str, text: str) -> bool:
    return read(path) == text and os.stat(path).st_mode & 0o7777 == _mode(text)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:12]


def _flattened(data: object, prefix: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(data, dict) or (isinstance(data, list) and data and isinstance(data[0], dict)):
        for name, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _flattened(value, f"{prefix}{name}.")
    elif prefix != "format.":
        text = data if isinstance(data, str) and data.isascii() else json.dumps(data)
        yield prefix[:-1], text if len(text) <= _MOST_SHOWN else f"{text[:_MOST_SHOWN]}... ({_digest(text)})"


def _summary(path: str, text: str | None, installed: bool = False) -> dict[str, str] | None:
    if text is None:
        return None
    mode = {"mode": f"{os.stat(path).st_mode & 0o7777 if installed else _mode(text):o}"}
    with contextlib.suppress(ValueError):
        return {**dict(_flattened(json.loads(text))), **mode}
    return {"sha256": _digest(text), **mode}


class FileSet:
    def __init__(self, wanted: Mapping[str, str | None], meanwhile: Mapping[str, str] | None = None) -> None:
        """None stands for a file that has to go. Until it does, it holds what `meanwhile` has for it."""
        self._wanted = wanted
        self._meanwhile = meanwhile or {}
        kept = {path for path, text in wanted.items() if text is not None and path.startswith(SETTINGS)}
        self._needs_programs = bool(kept)
        self._last = not kept and not settings_files() - wanted.keys()

    @property
    def removes(self) -> bool:
        going = [path for path, text in self._wanted.items() if text is None] + [PACKAGE] * self._last
        return any(map(os.path.lexists, going))

    def changes(self) -> Iterator[Change]:
        if self._needs_programs or self._last:
            wanted = sources()
            held = "".join(text if _is_installed(path, text) else f"{read(path)}\0" for path, text in wanted.items())
            before = {"sha256": _digest(held)} if os.path.isdir(PACKAGE) else None
            after = None if self._last else {"sha256": _digest("".join(wanted.values()))}
            yield from Change.between(Key(FILE, PACKAGE), before, after)
        for path, text in self._wanted.items():
            yield from Change.between(Key(FILE, path), _summary(path, read(path), True), _summary(path, text))

    def install(self) -> bool:
        """Programs first, and each in one piece: hooks run all the while."""
        wanted = {**(sources() if self._needs_programs or self._meanwhile else {}), **self._wanted, **self._meanwhile}
        missing = {path: text for path, text in wanted.items() if text is not None and not _is_installed(path, text)}
        for path, text in missing.items():
            with writing(path):
                make_folder(os.path.dirname(path))
                files.replace(path, text.encode(errors="surrogateescape"), _mode(text))
        return bool(missing)

    def remove(self) -> None:
        """Settings go last, since a later run knows by them that there is something to remove."""
        going = [path for path, text in self._wanted.items() if text is None]
        for path in sorted(going, key=lambda path: path.startswith(SETTINGS)):
            with writing(path), contextlib.suppress(FileNotFoundError):
                os.unlink(path)
        if not settings_files():
            for folder in (LIBRARY, STATE):
                shutil.rmtree(folder, ignore_errors=True)
        for folder in (NODE_SETTINGS, SETTINGS):
            with contextlib.suppress(OSError):
                os.rmdir(folder)
