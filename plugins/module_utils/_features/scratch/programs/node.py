"""The Prolog, which gives a job its directory and quota, and the Epilog, which takes them away."""

from __future__ import annotations

import math
import os
import stat
import time
from collections.abc import Mapping
from typing import Any

from ...._programs.dispatch import Call
from ...._programs.host import Trouble, log, make_folder
from ...._programs.queries import Allocation, read_allocation
from . import janitor, mailbox, xfs
from .directories import KB_IN_GB, JobDirectory, boot_id, in_use, locked, noted_directories, settings_of
from .paths import JOBS

_PATIENCE_SECONDS = 30  # for slurmctld, which may be restarting
_CLEAN_SECONDS = 3  # the janitor does the rest
_NO_LIMIT = 0


def prolog(call: Call) -> None:
    node, job = call.env["SLURMD_NODENAME"], call.env["SLURM_JOB_ID"]
    settings = settings_of(node)
    if "gres" not in settings:
        return
    allocation = _await_allocation(job)
    for earlier in in_use(node, job):  # a run whose epilog never came
        janitor.mark_ended(earlier)
    try:
        if allocation is None:
            _provide(call.env, settings, _NO_LIMIT, Allocation({}))
        else:
            size_gb = allocation.nodes.get(node, {}).get(settings["gres"]) or settings["default_gb"]
            if size_gb:
                _provide(call.env, settings, size_gb * KB_IN_GB, allocation)
    except (Trouble, OSError) as error:
        log(f"job {job} cannot get its scratch directory, so {node} drains: {error}")
        call.status = 1
    if noted_directories(node):
        janitor.start(node)


def _await_allocation(job: str) -> Allocation | None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return read_allocation(job)
        except Trouble as error:
            if time.monotonic() > deadline:
                log(f"job {job} gets a scratch directory without a limit, since its request is unknown: {error}")
                return None
        time.sleep(1)


def _provide(env: Mapping[str, str], settings: Mapping[str, Any], soft_kb: int, allocation: Allocation) -> None:
    job = env["SLURM_JOB_ID"]
    mount = xfs.mount_of(settings["path"])
    if mount.kind != "xfs" or "prjquota" not in mount.options:
        raise Trouble(f"{settings['path']} is not on XFS with prjquota. Mount it.")
    folder = f"{settings['path']}/{JOBS}"
    _make_roots_folder(folder)
    with locked():
        job_dir = JobDirectory(
            node=env["SLURMD_NODENAME"],
            job=job,
            restart=int(env.get("SLURM_JOB_RESTART_COUNT", 0)),  # by the epilog, a requeue has raised it
            whole=allocation.array or env.get("SLURM_HET_JOB_ID", job),
            task=allocation.task,
            directory=_free_path(folder, job),
            mount=mount.point,
            project=janitor.free_project(mount.point, settings["first_project_id"]),
            soft=soft_kb,
            hard=math.ceil(soft_kb * (100 + settings["hard_margin_percent"]) / 100),
            peak=0,
            boot=boot_id(),
            text=mailbox.text_id(settings["text"]) if settings["mail"] else "",
        )
        job_dir.save_note()
        os.mkdir(job_dir.directory, 0o700)
    xfs.confine(job_dir.mount, job_dir.directory, job_dir.project, job_dir.soft, job_dir.hard)
    os.chown(job_dir.directory, int(env["SLURM_JOB_UID"]), int(env["SLURM_JOB_GID"]))


def _make_roots_folder(folder: str) -> None:
    make_folder(folder)
    status = os.lstat(folder)
    others_may_write = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != 0 or others_may_write:
        raise Trouble(f"{folder} is not a directory that only root may write to. Remove it.")


def _free_path(folder: str, job: str) -> str:
    """JOB, or else JOB.2 and so on: the directory of a requeued job's last run may still be there."""
    taken = {job_dir.directory for job_dir in noted_directories()}
    path, count = f"{folder}/{job}", 1
    while path in taken or os.path.lexists(path):
        count += 1
        path = f"{folder}/{job}.{count}"
    return path


def epilog(call: Call) -> None:
    node = call.env["SLURMD_NODENAME"]
    for job_dir in in_use(node, call.env["SLURM_JOB_ID"]):
        try:
            _report_overrun(job_dir)
        except (Trouble, OSError) as error:
            log(f"the mail of job {job_dir.job} may lack its scratch quota: {error}")
        call.run_site()  # while the job's files are still there
        is_gone = False
        try:
            is_gone = janitor.clean(job_dir, _CLEAN_SECONDS)
        finally:
            if not is_gone:
                janitor.mark_ended(job_dir)
                janitor.start(node)


def _report_overrun(job_dir: JobDirectory) -> None:
    """If the job has used up its quota, leave word for the MailProg."""
    if not job_dir.text or job_dir.soft == _NO_LIMIT:
        return
    used_now = xfs.quotas(job_dir.mount).get(job_dir.project, xfs.Quota()).used
    used = max(used_now, job_dir.peak)
    if used < job_dir.soft:
        return
    with locked("comment"):
        overrun = mailbox.Overrun(
            job=int(job_dir.job),
            restart=job_dir.restart,
            whole=int(job_dir.whole),
            task=int(job_dir.task or mailbox.NO_TASK),
            used=used // 1024,
            soft=job_dir.soft // 1024,
            hard=job_dir.hard // 1024,
            time=int(time.time()),
            text=int(job_dir.text),
        )
        mailbox.publish(job_dir.node, overrun)
