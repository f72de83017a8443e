"""The state directory on the controller: the lock and its lease, the record and the snapshots."""

from __future__ import annotations

import fcntl
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import Any, TypeVar

from .._model.errors import StoreError
from .._model.names import looks_like_template
from .._model.record import FORMAT, Record
from .._slurm import files
from .._slurm.waiting import attempts
from .plan.visit import LEASE_SECONDS

SNAPSHOT_FORMAT = 1
_PAUSE_FORMAT = 2  # only the run that wrote it reads more than `until`, which format 1 has too
_RENEWAL_SECONDS = 10  # to wait for the lock, which a run that is kept out takes for a moment now and then

_Stored = TypeVar("_Stored")


def unique_name() -> str:
    """Such names sort by age."""
    return f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%fZ}"


def unique_names_in(folder: str, suffix: str = "") -> list[str]:
    """Those that `unique_name` has given, oldest first. The site may keep other things in the folder."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted(name for name in names if re.fullmatch(r"[0-9]{8}T[0-9]{6}\.[0-9]{6}Z" + re.escape(suffix), name))


class Store:
    def __init__(self, folder: str, cluster: str, prefix: str = "") -> None:
        """`prefix` is that of the settings' names, for messages."""
        self.prefix = prefix
        self.folder = folder
        self.cluster = cluster
        self._record = os.path.join(folder, "record.json")
        self._paused = os.path.join(folder, "paused.json")
        self._snapshots = os.path.join(folder, "snapshots")

    @contextmanager
    def io(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"The state directory {self.folder} cannot be used: {error}. Make room in it, run as a user who may "
                f"write to it, or set {self.prefix}state_dir."
            ) from None

    def require_writable(self) -> None:
        """For a preview too, which would otherwise pass where the real run cannot even take the lock."""
        folder = self.folder
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        if files.shuts_out_root(folder):
            raise StoreError(
                f"The state directory {self.folder} cannot be used: root may not write to {folder}, as on NFS with "
                f"root_squash. Nothing was changed. Set {self.prefix}state_dir to a folder on the controller's own "
                "disk, such as /var/lib/slurm-policy-state, or export the share to the controllers with no_root_squash."
            )

    @contextmanager
    def locked(self, timeout: int, write: bool, token: str = "") -> Iterator[tuple[int, ...]]:
        """Keep out other runs, or with `write` off only those that write. Gives the lock's descriptor, if any.

        Between two of its calls a run cannot hold the lock, so it has a lease instead. `token` is that of its own.
        """
        path = os.path.join(self.folder, "lock")
        if write:
            self.require_writable()
        with self.io():
            if write:
                os.makedirs(self.folder, mode=0o700, exist_ok=True)
            try:
                descriptor = os.open(path, os.O_RDWR | os.O_CREAT if write else os.O_RDONLY, 0o600)
            except FileNotFoundError:
                descriptor = -1
        if descriptor < 0:
            yield ()
            return
        try:
            if token:
                timeout = max(timeout, _RENEWAL_SECONDS)
            if not any(self._acquire(descriptor, write, token) for __ in attempts(timeout)):
                raise StoreError(
                    f"Another run has held {path} for {timeout} s. Run again, or raise {self.prefix}lock_timeout."
                )
            yield (descriptor,)
        finally:
            os.close(descriptor)

    def _acquire(self, descriptor: int, write: bool, token: str) -> bool:
        with self.io():
            try:
                fcntl.flock(descriptor, (fcntl.LOCK_EX if write else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            paused = None if token else self.read(self._paused, _PAUSE_FORMAT)
            if paused and 0 < paused["until"] - time.time() <= paused.get("seconds", LEASE_SECONDS):
                fcntl.flock(descriptor, fcntl.LOCK_UN)
                return False
            if paused and write:
                os.unlink(self._paused)
            return True

    def pause(self, remainder: str, token: str, seconds: float = LEASE_SECONDS) -> None:
        """Save what is left to do, and take the lease: other runs stay out for so long, unless it is renewed."""
        lease = {"token": token, "until": time.time() + seconds, "seconds": seconds}
        self.write(self._paused, {"format": _PAUSE_FORMAT, **lease, "remainder": remainder})

    def remainder(self, token: str) -> str | None:
        """None if the lease is no longer this run's. One that has run out stays so until another run begins."""
        paused = self.read(self._paused, _PAUSE_FORMAT)
        return str(paused["remainder"]) if paused and paused["token"] == token else None

    def resume(self, token: str) -> str:
        """Give up the lease, and take what was left to do."""
        remainder = self.remainder(token)
        if remainder is None:
            raise StoreError("Another run took over while this one waited for Ansible. Run again.")
        with self.io():
            os.unlink(self._paused)
        return remainder

    def read(self, path: str, newest: int) -> dict[str, Any] | None:
        """A versioned file, or None if it does not exist."""
        with self.io():
            try:
                with open(path, "rb") as file:
                    data: dict[str, Any] = json.load(file)
                version = data["format"]
                if version > newest:
                    raise StoreError(
                        f"{path} has format {version}, from a newer hpc_policy.slurm. Upgrade the collection."
                    )
            except FileNotFoundError:
                return None
            except (ValueError, KeyError, TypeError) as error:
                raise self.damaged(path, error) from None
        return data

    @staticmethod
    def damaged(path: str, error: Exception) -> StoreError:
        return StoreError(f"{path} is damaged ({type(error).__name__}: {error}). Restore it from a backup.")

    def write(self, path: str, data: Mapping[str, Any], indent: int | None = None) -> None:
        with self.io():
            files.replace(path, self.encoded(data, indent))

    @staticmethod
    def encoded(data: Mapping[str, Any], indent: int | None = None) -> bytes:
        return json.dumps(data, indent=indent).encode() + b"\n"

    def read_of_cluster(self, path: str, newest: int, parse: Callable[[Mapping[str, Any]], _Stored]) -> _Stored | None:
        data = self.read(path, newest)
        if data is None:
            return None
        try:
            stored, cluster = parse(data), data["cluster"]
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise self.damaged(path, error) from None
        if cluster != self.cluster:
            raise StoreError(f"{path} is of cluster {cluster}. Give each cluster its own {self.prefix}state_dir.")
        return stored

    def load(self) -> Record:
        record = self.read_of_cluster(self._record, FORMAT, Record.from_json)
        if record is None and self._snapshot_names():
            raise StoreError(
                f"{self._record} is missing, though earlier runs have left snapshots. Without it, nothing can be "
                f"reverted. Restore it from a backup, or move {self._snapshots} away to start anew."
            )
        return record or Record(self.cluster)

    def save(self, record: Record) -> None:
        self.write(self._record, record.to_json())

    def snapshot(self, variables: Mapping[str, Any], keep: int) -> str:
        """Save variables as a file that Ansible can load, and drop the oldest."""
        path = os.path.join(self._snapshots, f"{unique_name()}.json")
        with self.io():
            os.makedirs(self._snapshots, mode=0o700, exist_ok=True)
            older = self._snapshot_names()
            self.write(path, {"hpc_policy_snapshot_format": SNAPSHOT_FORMAT, **_untemplated(variables)}, indent=1)
            for name in older[: max(len(older) + 1 - keep, 0)]:
                os.unlink(os.path.join(self._snapshots, name))
        return path

    def _snapshot_names(self) -> list[str]:
        with self.io():
            return unique_names_in(self._snapshots, ".json")


def _untemplated(value: Any) -> Any:
    """Mark the text that Ansible would otherwise render."""
    if isinstance(value, Mapping):
        return {name: _untemplated(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_untemplated(member) for member in value]
    return {"__ansible_unsafe": value} if isinstance(value, str) and looks_like_template(value) else value
