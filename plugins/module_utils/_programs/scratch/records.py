"""What a node notes of each job's directory. It outlasts a crash."""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..host import ANY_NODE, NODE_SETTINGS, STATE, Trouble, dumps, load, lock, log, make_folder

FOLDER = f"{STATE}/scratch"
JOBS = "slurm-jobs"  # in the scratch path; root owns it, so no user can swap a job's directory for something else
KB_IN_GB = 1024**2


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


def records(node: str = "*", job: str = "*") -> list[Record]:
    found = []
    for path in sorted(glob.glob(f"{FOLDER}/{node}/{job}.*json")):
        try:
            data = load(path)
            found += [Record(**data)] if data else []
        except (Trouble, TypeError) as error:  # a crash can leave an empty file; its directory is then an orphan
            log(f"{path} is dropped: {error}")
            with contextlib.suppress(OSError):
                os.unlink(path)
    return found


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
