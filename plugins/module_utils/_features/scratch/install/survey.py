"""A host's answer to the survey. It changes nothing."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterator, Sequence

from ...._model.cluster import ConfFiles
from ...._model.host_paths import SYSTEM_PATH
from ...._slurm.conf_reading import local_conf_files
from ...._slurm.runner import Runner
from ..messages import HostReport
from ..programs import xfs
from ..programs.directories import in_use
from ..settings import Group, NodeSettings, settings_of
from . import containers


def answer(groups: Sequence[Group], host: str, bin_dir: str | None) -> HostReport:
    return report(
        settings_of(host, groups), Runner(bin_dir, timeout=0), local_conf_files(bin_dir)
    )  # it runs no command


def report(settings: NodeSettings | None, runner: Runner, conf: ConfFiles | None) -> HostReport:
    name, path = os.uname().nodename, (settings or {}).get("path", "")
    space = os.statvfs(path) if os.path.isdir(path) else None
    return HostReport(
        names=[name, name.partition(".")[0]],
        problems=list(_problems(path, runner)) if settings else [],
        conflicts=list(containers.conflicts(conf)) if conf else [],
        warnings=list(containers.warnings(conf, path)) if settings and conf else [],
        disk_gb=space.f_blocks * space.f_frsize / 1024**3 if space else 0,
        jobs=sorted({f"{one.whole}_{one.task}" if one.task else one.job for one in in_use()}),
    )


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
