"""Scratch quotas on a node: the preflight, and its files."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...._host.file_set import FileSet
from ...._host.installed import node_settings_files, settings_in
from ...._host.programs import SYSTEM_PATH, hook_launcher
from ...._model.errors import PolicyError, listed
from ...._model.host_paths import dumps
from ...._plan.changes import Change
from ...._programs.host import Trouble
from ...._slurm.conf.generated import NODE_HOOKS, launcher
from ...._slurm.conf.parsed import Conf
from ...._slurm.runner import Runner
from ..programs import janitor, mailbox, xfs
from ..programs.directories import JOBS, in_use, locked, noted_directories, noted_nodes
from ..programs.paths import ANY_NODE, NODE_SETTINGS
from . import containers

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


def survey(settings: Mapping[str, Any] | None, runner: Runner, conf: Conf | None) -> dict[str, Any]:
    """What the controller needs to know of this host. It changes nothing."""
    name, path = os.uname().nodename, (settings or {}).get("path", "")
    space = os.statvfs(path) if os.path.isdir(path) else None
    return {
        "names": [name, name.partition(".")[0]],
        "problems": list(_problems(path, runner)) if settings else [],
        "conflicts": list(containers.conflicts(conf)) if conf else [],
        "warnings": list(containers.warnings(conf, path)) if settings and conf else [],
        "disk_gb": space.f_blocks * space.f_frsize / 1024**3 if space else 0,
        "jobs": sorted(
            {job_dir.job if not job_dir.task else f"{job_dir.whole}_{job_dir.task}" for job_dir in in_use()}
        ),
    }


def _settings_path(node: str) -> str:
    return f"{NODE_SETTINGS}/{node}.json"


def installed_nodes() -> set[str]:
    """The nodes that have settings on this host."""
    return {os.path.basename(path).removesuffix(".json") for path in node_settings_files()}


def idle_settings(node: str) -> dict[str, Any]:
    """Those of a node that gives new jobs no directory. They keep the path, for the clean-up."""
    own = settings_in(_settings_path(node))
    if own is None:
        own = settings_in(_settings_path(ANY_NODE)) or {}
    return {"path": own["path"]} if own else {}


def _still_in_use(directories: Sequence[str]) -> PolicyError:
    return PolicyError(f"{listed(directories)} are still in use, or have a mount in them. Run again when that is over.")


class NodeFiles:
    def __init__(
        self, settings: Mapping[str, Mapping[str, Any] | None], site: Mapping[str, Sequence[str]], runner: Runner
    ) -> None:
        """For each node of this host: its settings, or None if they go."""
        self._going = [node for node, own in settings.items() if own is None]
        wanted = {_settings_path(node): None if own is None else dumps(own) for node, own in settings.items()}
        launchers: dict[str, str | None] = {}
        if any(own is not None for own in settings.values()):
            texts = {key: hook_launcher(key, site[key], runner) for key in NODE_HOOKS}
            texts["TaskProlog"] = containers.portable_task_prolog(texts["TaskProlog"], site["TaskProlog"])
            launchers = {launcher(key): text for key, text in texts.items()}
        elif not installed_nodes() - settings.keys():
            launchers = dict.fromkeys(map(launcher, NODE_HOOKS))
        self._files = FileSet({**wanted, **launchers})
        # The programs are called in this process too.
        os.environ["PATH"] = ":".join(filter(None, [runner.folder_of("scontrol"), *SYSTEM_PATH]))

    @property
    def removes(self) -> bool:
        return self._files.removes

    def changes(self) -> Iterator[Change]:
        return self._files.changes()

    def install(self) -> None:
        self._files.install()
        for node in self._going:
            if "gres" in (settings_in(_settings_path(node)) or {}):
                FileSet({_settings_path(node): dumps(idle_settings(node))}).install()

    def require_no_jobs(self) -> None:
        """It changes nothing, so a preview gives the same refusal."""
        known = [job_dir for node in self._nodes_to_clear() for job_dir in in_use(node)]
        try:
            alive = janitor.live_jobs() if known else set()
        except Trouble as error:
            raise PolicyError(f"Whether the jobs with a scratch directory have ended is unknown: {error}") from None
        directories = [job_dir.directory for job_dir in known if job_dir.job in alive]
        if directories:
            raise _still_in_use(directories)

    def remove(self) -> None:
        try:
            for node in self._nodes_to_clear():
                self._clear(node)
        except (Trouble, OSError) as error:
            raise PolicyError(f"The scratch directories could not be cleared: {error}") from None
        for node in self._going:
            with contextlib.suppress(OSError, KeyError):
                os.rmdir(f"{idle_settings(node)['path']}/{JOBS}")
        self._files.remove()
        if self._going and not installed_nodes():
            FileSet(dict.fromkeys(map(launcher, NODE_HOOKS))).remove()

    def _nodes_to_clear(self) -> list[str]:
        """Notes lie under a node's real name, also where its settings are those for any node."""
        nodes = set(self._going)
        staying = installed_nodes() - nodes
        if nodes and ANY_NODE not in staying:
            nodes |= set(noted_nodes()) - staying
        return sorted(nodes - {ANY_NODE})

    @staticmethod
    def _clear(node: str) -> None:
        janitor.end_dead_jobs(node)
        janitor.sweep(node, _SWEEP_SECONDS)
        left = [job_dir.directory for job_dir in noted_directories(node)]
        if left:
            raise _still_in_use(left)
        with locked("comment"), contextlib.suppress(Trouble):  # it may no longer be a node
            mailbox.publish(node, None)
