"""What a node notes of each job's directory. It outlasts a crash."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...._model.host_paths import STATE, dumps
from ...._programs.host import NewerFormat, Trouble, load, lock, log, make_folder
from .paths import ANY_NODE, NODE_SETTINGS

FOLDER = f"{STATE}/scratch"
JOBS = "slurm-jobs"  # in the scratch path; root owns it, so no user can swap a job's directory for something else
KB_IN_GB = 1024**2
# The name of a note: that of the job's directory, then its project. Other files in these folders are not ours.
_NOTE = re.compile(r"[0-9]+(\.[0-9]+)?\.[0-9]+\.json")
_LOCKS = ("records.lock", "comment.lock", "*.janitor.lock")


class Record(NamedTuple):
    node: str
    job: str
    restart: int
    whole: str  # the id of its array or heterogeneous job, or else its own
    task: str
    directory: str
    mount: str
    project: int
    soft: int  # in KB, as are the next two; 0 for no limit
    hard: int
    peak: int
    boot: str
    text: str  # the id of the mail's text; empty for no mail
    ended: bool = False

    @property
    def path(self) -> str:
        return f"{FOLDER}/{self.node}/{os.path.basename(self.directory)}.{self.project}.json"

    def save(self) -> None:
        make_folder(os.path.dirname(self.path))
        with open(f"{self.path}.new", "w", encoding="utf-8") as file:
            os.fchmod(file.fileno(), 0o644)
            file.write(dumps(self._asdict()))
        os.rename(f"{self.path}.new", self.path)


def settings_of(node: str) -> dict[str, Any]:
    """They lack `gres` if this node gives new jobs no directory."""
    own = load(f"{NODE_SETTINGS}/{node}.json")
    return (load(f"{NODE_SETTINGS}/{ANY_NODE}.json") or {}) if own is None else own


def boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id", encoding="ascii") as file:
        return file.read().strip()


def _notes(node: str = "*", job: str = "*", suffix: str = "") -> list[str]:
    paths = glob.glob(f"{FOLDER}/{node}/{job}.*json{suffix}")
    return sorted(path for path in paths if _NOTE.fullmatch(os.path.basename(path).removesuffix(suffix)))


def records(node: str = "*", job: str = "*") -> list[Record]:
    found = []
    for path in _notes(node, job):
        try:
            data = load(path)
            found += [Record(**data)] if data else []
        except NewerFormat as error:
            log(str(error))
        except (Trouble, TypeError) as error:  # a crash can leave an empty file; its directory is then an orphan
            log(f"{path} is dropped: {error}")
            with contextlib.suppress(OSError):
                os.unlink(path)
    return found


def noted_nodes() -> list[str]:
    """The nodes that have a folder for notes here."""
    return sorted(os.path.basename(os.path.dirname(folder)) for folder in glob.glob(f"{FOLDER}/*/"))


def working_files() -> list[str]:
    """Locks and half-written notes. A whole note is not among them: it goes only with its job's directory."""
    return [*(path for name in _LOCKS for path in glob.glob(f"{FOLDER}/{name}")), *_notes(suffix=".new")]


def in_use(node: str = "*", job: str = "*") -> list[Record]:
    boot = boot_id()
    return [record for record in records(node, job) if record.boot == boot and not record.ended]


@contextlib.contextmanager
def locked(name: str = "records") -> Iterator[None]:
    make_folder(FOLDER)
    descriptor = lock(f"{FOLDER}/{name}.lock")
    try:
        yield
    finally:
        os.close(descriptor)
