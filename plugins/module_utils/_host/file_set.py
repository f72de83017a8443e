"""Files that features install on a host. The programs are there for as long as any settings are."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Iterable, Iterator, Mapping

from .._features.scratch.programs.directories import FOLDER
from .._features.scratch.programs.paths import NODE_SETTINGS
from .._model.errors import PolicyError
from .._model.host_paths import LIBRARY, PACKAGE, SETTINGS, STATE
from .._model.objects import FILE, Key
from .._plan.changes import Change
from .._programs.host import make_folder
from .._slurm import files
from . import installed
from .installed import read
from .programs import sources

_MOST_SHOWN = 300


@contextlib.contextmanager
def writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PolicyError(f"{path} cannot be written: {error}. Make room or run as root, and run again.") from None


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


def _summary(path: str, text: str | None, on_disk: bool = False) -> dict[str, str] | None:
    if text is None:
        return None
    mode = {"mode": f"{os.stat(path).st_mode & 0o7777 if on_disk else _mode(text):o}"}
    with contextlib.suppress(ValueError):
        return {**dict(_flattened(json.loads(text))), **mode}
    return {"sha256": _digest(text), **mode}


def _write(wanted: Mapping[str, str]) -> bool:
    missing = {path: text for path, text in wanted.items() if not _is_installed(path, text)}
    for path, text in missing.items():
        installed.require_free(path)
        with writing(path):
            make_folder(os.path.dirname(path))
            files.replace(path, text.encode(errors="surrogateescape"), _mode(text))
    return bool(missing)


def _unlink(paths: Iterable[str]) -> None:
    for path in paths:
        with writing(path), contextlib.suppress(FileNotFoundError):
            os.unlink(path)


def _install_programs() -> bool:
    """A file is on the list from before it is written until it is gone, so a killed run loses track of none."""
    outdated = installed.outdated_programs()
    changed = _write({installed.PROGRAM_LIST: installed.program_list([*sources(), *outdated]), **sources()})
    if outdated:
        _unlink(installed.with_byproducts(outdated))
        installed.remove_if_empty(installed.package_folders())
        _write({installed.PROGRAM_LIST: installed.program_list(sources())})
    return changed or bool(outdated)


def _let_hooks_in() -> None:
    """Hooks also run as SlurmUser and as a job's owner. A folder that is the state_dir too was made for root alone."""
    for folder in filter(os.path.isdir, (LIBRARY, SETTINGS, NODE_SETTINGS, STATE, FOLDER)):
        mode = stat.S_IMODE(os.stat(folder).st_mode)
        if mode & 0o055 != 0o055:
            with writing(folder):
                os.chmod(folder, mode | 0o055)


class FileSet:
    def __init__(self, wanted: Mapping[str, str | None], meanwhile: Mapping[str, str] | None = None) -> None:
        """None stands for a file that has to go. Until it does, it holds what `meanwhile` has for it."""
        self._kept = {path: text for path, text in wanted.items() if text is not None}
        self._unwanted = [path for path, text in wanted.items() if text is None]
        self._meanwhile = meanwhile or {}
        self._needs_programs = any(map(installed.is_settings_path, self._kept))
        self._programs_go = not self._needs_programs and not installed.settings_files() - wanted.keys()

    def _going(self) -> list[str]:
        """Settings go last, since a later run knows by them that there is something to remove."""
        return sorted(filter(installed.is_ours, self._unwanted), key=installed.is_settings_path)

    @property
    def removes(self) -> bool:
        return bool(self._going() or (self._programs_go and installed.program_files()))

    def changes(self) -> Iterator[Change]:
        if self._needs_programs or self._programs_go:
            yield from self._program_changes()
        for path, text in self._kept.items():
            installed.require_free(path)
            yield from Change.between(Key(FILE, path), _summary(path, read(path), True), _summary(path, text))
        for path in self._going():
            yield from Change.between(Key(FILE, path), _summary(path, read(path), True), None)

    def _program_changes(self) -> Iterator[Change]:
        """All the programs' files count as one."""
        wanted = {installed.PROGRAM_LIST: installed.program_list(sources()), **sources()}
        held = [text if _is_installed(path, text) else f"{read(path)}\0" for path, text in wanted.items()]
        before = {"sha256": _digest("".join([*held, *installed.outdated_programs()]))}
        after = None if self._programs_go else {"sha256": _digest("".join(wanted.values()))}
        return Change.between(Key(FILE, PACKAGE), before if installed.program_files() else None, after)

    def install(self) -> bool:
        """Programs first, and each in one piece: hooks run all the while."""
        changed = False
        if self._needs_programs or self._meanwhile:
            _let_hooks_in()
            changed = _install_programs()
        return _write({**self._kept, **self._meanwhile}) or changed

    def remove(self) -> None:
        _unlink(installed.with_byproducts(self._going()))
        if not installed.settings_files():
            folders = installed.program_folders()
            _unlink(installed.program_files())
            installed.remove_if_empty(folders)
        installed.remove_if_empty([NODE_SETTINGS, SETTINGS])
