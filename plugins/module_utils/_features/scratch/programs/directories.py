"""The jobs' directories on a node. Each has a note, a small file that outlasts a crash."""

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

FOLDER = f"{STATE}/scratch"  # has the locks, and a folder of notes for each node
KB_IN_GB = 1024**2
# The name of a note: that of the job's directory, then its project. Other files in these folders are not ours.
_NOTE_NAME = re.compile(r"[0-9]+(\.[0-9]+)?\.[0-9]+\.json")
_LOCK_FILES = ("records.lock", "comment.lock", "*.janitor.lock")


class JobDirectory(NamedTuple):
    """The names of the fields are the keys in its note."""

    node: str
    job: str
    restart: int  # how often the job had been requeued when it started
    whole: str  # the id of its array or heterogeneous job, or else its own
    task: str  # its index in an array; else empty
    directory: str  # the path
    mount: str
    project: int  # the XFS project that holds the quota
    soft: int  # in KB, as are the next two; 0 for no limit
    hard: int
    peak: int  # the most that the janitor has seen it hold, once that was over the soft limit
    boot: str  # the id of the node's boot in which the job started
    text: str  # the id of the mail's text; empty for no mail
    ended: bool = False

    @property
    def note_path(self) -> str:
        return f"{FOLDER}/{self.node}/{os.path.basename(self.directory)}.{self.project}.json"

    def save_note(self) -> None:
        make_folder(os.path.dirname(self.note_path))
        with open(f"{self.note_path}.new", "w", encoding="utf-8") as file:
            os.fchmod(file.fileno(), 0o644)
            file.write(dumps(self._asdict()))
        os.rename(f"{self.note_path}.new", self.note_path)


def settings_of(node: str) -> dict[str, Any]:
    """They lack `gres` if this node gives new jobs no directory."""
    own = load(f"{NODE_SETTINGS}/{node}.json")
    if own is not None:
        return own
    return load(f"{NODE_SETTINGS}/{ANY_NODE}.json") or {}


def boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id", encoding="ascii") as file:
        return file.read().strip()


def _note_paths(node: str = "*", job: str = "*", suffix: str = "") -> list[str]:
    paths = glob.glob(f"{FOLDER}/{node}/{job}.*json{suffix}")
    return sorted(path for path in paths if _NOTE_NAME.fullmatch(os.path.basename(path).removesuffix(suffix)))


def noted_directories(node: str = "*", job: str = "*") -> list[JobDirectory]:
    """All that have a note, also those whose job has ended."""
    found = []
    for path in _note_paths(node, job):
        try:
            note = load(path)
            if note:
                found.append(JobDirectory(**note))
        except NewerFormat as error:
            log(str(error))
        except (Trouble, TypeError) as error:  # a crash can leave an empty file; its directory is then an orphan
            log(f"{path} is dropped: {error}")
            with contextlib.suppress(OSError):
                os.unlink(path)
    return found


def in_use(node: str = "*", job: str = "*") -> list[JobDirectory]:
    """Those whose job has ended neither in its epilog nor by a reboot."""
    boot = boot_id()
    return [job_dir for job_dir in noted_directories(node, job) if job_dir.boot == boot and not job_dir.ended]


def noted_nodes() -> list[str]:
    """The nodes that have a folder for notes here."""
    return sorted(os.path.basename(os.path.dirname(folder)) for folder in glob.glob(f"{FOLDER}/*/"))


def working_files() -> list[str]:
    """Locks and half-written notes. A whole note is not among them: it goes only with its job's directory."""
    locks = [path for name in _LOCK_FILES for path in glob.glob(f"{FOLDER}/{name}")]
    return [*locks, *_note_paths(suffix=".new")]


@contextlib.contextmanager
def locked(name: str = "records") -> Iterator[None]:
    """The lock `records` is for the notes and the choice of a project. The lock `comment` is for the mailbox."""
    make_folder(FOLDER)
    descriptor = lock(f"{FOLDER}/{name}.lock")
    try:
        yield
    finally:
        os.close(descriptor)
