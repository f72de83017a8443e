"""Scratch quotas on a node: the preflight, and its files."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._model.errors import PolicyError, listed
from .._plan.changes import Change
from .._programs.host import NODE_SETTINGS, Trouble, dumps
from .._programs.scratch import janitor, mailbox, xfs
from .._programs.scratch.records import JOBS, in_use, locked, records, settings_of
from .._slurm.conf_generated import NODE_HOOKS, launcher
from .._slurm.runner import Runner
from .file_set import FileSet, settings_files
from .programs import SYSTEM_PATH, hook_launcher

_SWEEP_SECONDS = 60


def _problems(path: str, runner: Runner) -> Iterator[str]:
    if not all(shutil.which(name, path=":".join(SYSTEM_PATH)) for name in ("xfs_quota", "xfs_io")):
        yield "xfs_quota is missing. Install xfsprogs."
    if not runner.folder_of("scontrol"):
        yield "scontrol is missing. Install Slurm's commands, or set slurm_policy_bin_dir."
    if not os.path.isdir(path):
        yield f"there is no directory {path}. Mount an XFS file system there, with prjquota."
        return
    mount, status = xfs.mount_of(path), os.stat(path)
    remount = f"Put prjquota into its options, then unmount and mount {mount.point}; a remount is not enough."
    if mount.kind != "xfs":
        yield f"{path} is on {mount.kind}, not on XFS. Mount an XFS file system there, with prjquota."
    elif "pqnoenforce" in mount.options:
        yield f"{mount.point} counts project quotas, but does not enforce them (pqnoenforce). {remount}"
    elif "prjquota" not in mount.options:
        yield f"{mount.point} is mounted without prjquota. {remount}"
    if os.statvfs(path).f_flag & os.ST_RDONLY:
        yield f"{path} is read-only. Mount it for writing."
    if status.st_uid or (status.st_mode & 0o022 and not status.st_mode & stat.S_ISVTX):
        yield f"users could replace the jobs' directories in {path}. Give it to root, with the mode 755 or 1777."
    elif not status.st_mode & 0o001:
        yield f"users cannot enter {path}. Give it the mode 755 or 1777."


def survey(settings: Mapping[str, Any] | None, runner: Runner) -> dict[str, Any]:
    """What the controller needs to know of this host. It changes nothing."""
    name, path = os.uname().nodename, (settings or {}).get("path", "")
    space = os.statvfs(path) if os.path.isdir(path) else None
    return {
        "names": [name, name.partition(".")[0]],
        "problems": list(_problems(path, runner)) if settings else [],
        "disk_gb": space.f_blocks * space.f_frsize / 1024**3 if space else 0,
        "jobs": sorted({record.job if not record.task else f"{record.whole}_{record.task}" for record in in_use()}),
    }


class NodeFiles:
    def __init__(
        self, settings: Mapping[str, Mapping[str, Any] | None], site: Mapping[str, Sequence[str]], runner: Runner
    ) -> None:
        """For each node of this host: its settings, or None if they go."""
        self._going = [node for node, own in settings.items() if own is None]
        wanted = {f"{NODE_SETTINGS}/{node}.json": None if own is None else dumps(own) for node, own in settings.items()}
        self._launchers: dict[str, str | None] = {}
        if any(own is not None for own in settings.values()):
            self._launchers = {launcher(key): hook_launcher(key, site[key], runner) for key in NODE_HOOKS}
        elif not settings_files("nodes") - wanted.keys():
            self._launchers = dict.fromkeys(map(launcher, NODE_HOOKS))
        self._files = FileSet({**wanted, **self._launchers})
        # The programs are called in this process too.
        os.environ["PATH"] = ":".join(filter(None, [runner.folder_of("scontrol"), *SYSTEM_PATH]))

    @property
    def removes(self) -> bool:
        return self._files.removes

    def changes(self) -> Iterator[Change]:
        return self._files.changes()

    def install(self) -> None:
        """A node whose settings are to go keeps its last ones, for the path."""
        self._files.install()
        for node in self._going:
            own = settings_of(node)
            if own.get("gres"):
                FileSet({f"{NODE_SETTINGS}/{node}.json": dumps({"path": own["path"]})}).install()

    def remove(self) -> None:
        try:
            for node in self._going:
                self._clear(node)
        except (Trouble, OSError) as error:
            raise PolicyError(f"The scratch directories could not be cleared: {error}") from None
        self._files.remove()
        if self._going and not settings_files("nodes"):
            FileSet(dict.fromkeys(map(launcher, NODE_HOOKS))).remove()

    @staticmethod
    def _clear(node: str) -> None:
        janitor.end_dead_jobs(node)
        janitor.sweep(node, _SWEEP_SECONDS)
        left = [record.directory for record in records(node)]
        if left:
            raise PolicyError(f"{listed(left)} are still in use, or have a mount in them. Run again when that is over.")
        with locked("comment"), contextlib.suppress(Trouble):  # it may no longer be a node
            mailbox.publish(node, None)
        with contextlib.suppress(OSError, KeyError):
            os.rmdir(f"{settings_of(node)['path']}/{JOBS}")
