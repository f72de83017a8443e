"""Reading, writing and removing single files of features on this host."""

from __future__ import annotations

import contextlib
import glob
import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .._model.errors import PolicyError
from .._model.host import EXISTS, FILE, FOLDER, File, Host
from .._model.questions import Answers, Readers
from .._programs.host import make_folder
from .._slurm import files


def read_file(path: str) -> File | None:
    try:
        with open(path, "rb") as file:
            return File(file.read().decode(errors="surrogateescape"), stat.S_IMODE(os.fstat(file.fileno()).st_mode))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise PolicyError(f"{path} cannot be read: {error.strerror}. Run as root.") from None


def _names_in(folder: str) -> Sequence[str] | None:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return None


FILE_READERS: Readers = {FILE: read_file, EXISTS: os.path.exists, FOLDER: _names_in}


def files_of_this_host() -> Host:
    """For code that asks only about files. Look again after a change."""
    return Host(Answers(FILE_READERS))


def read(path: str) -> str | None:
    file = read_file(path)
    return file.text if file else None


@contextlib.contextmanager
def writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PolicyError(f"{path} cannot be written: {error}. Make room or run as root, and run again.") from None


def write_file(path: str, file: File) -> bool:
    """Whether it was not there already."""
    return write_together({path: file})


def write_together(wanted: Mapping[str, File]) -> bool:
    """Whether any was not there already. All are staged before the first is renamed, so they change almost at once."""
    staged = {}
    for path, file in wanted.items():
        if read_file(path) != file:
            with writing(path):
                make_folder(os.path.dirname(path))
                staged[path] = files.staged_beside(path, file.text.encode(errors="surrogateescape"), file.mode)
    for path, source in staged.items():
        with writing(path):
            os.rename(source, path)
    for folder in set(map(os.path.dirname, staged)):
        with writing(folder):
            files.sync_folder(folder)
    return bool(staged)


def with_byproducts(paths: Iterable[str]) -> list[str]:
    """Those of the files that exist. Before each come its bytecode, and what a killed run had staged of it."""
    found = []
    for path in paths:
        folder, name = map(glob.escape, os.path.split(path))
        found += glob.glob(f"{folder}/.{name}.*.staged")
        if name.endswith(".py"):
            found += glob.glob(f"{folder}/__pycache__/{name.removesuffix('.py')}.*.pyc*")
        if os.path.lexists(path):
            found.append(path)
    return found


def unlink(paths: Iterable[str]) -> None:
    for path in paths:
        with writing(path), contextlib.suppress(FileNotFoundError):
            os.unlink(path)


def remove_if_empty(folders: Iterable[str]) -> None:
    for folder in sorted(folders, key=len, reverse=True):
        with contextlib.suppress(OSError):
            os.rmdir(folder)
