"""The Prolog and the Epilog."""

from __future__ import annotations

import itertools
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
from .records import JOBS, KB_IN_GB, Record, boot_id, in_use, locked, records, settings_of

_PATIENCE_SECONDS = 30  # for slurmctld, which may be restarting
_CLEAN_SECONDS = 3  # the janitor does the rest


def prolog(call: Call) -> None:
    node, job = call.env["SLURMD_NODENAME"], call.env["SLURM_JOB_ID"]
    settings = settings_of(node)
    if "gres" not in settings:
        return
    allocation = _allocation(job)
    asked = allocation.nodes.get(node, {}).get(settings["gres"]) or settings["default_gb"] if allocation else 0
    for earlier in in_use(node, job):  # a run whose epilog never came
        janitor.end(earlier)
    try:
        if asked or allocation is None:
            _provide(call.env, settings, asked * KB_IN_GB, allocation or Allocation({}))
    except (Trouble, OSError) as error:
        log(f"job {job} cannot get its scratch directory, so {node} drains: {error}")
        call.status = 1
    if records(node):
        janitor.start(node)


def _allocation(job: str) -> Allocation | None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return read_allocation(job)
        except Trouble as error:
            if time.monotonic() > deadline:
                log(f"job {job} gets a scratch directory without a limit, since its request is unknown: {error}")
                return None
        time.sleep(1)


def _provide(env: Mapping[str, str], settings: Mapping[str, Any], soft: int, allocation: Allocation) -> None:
    job, folder = env["SLURM_JOB_ID"], f"{settings['path']}/{JOBS}"
    mount = xfs.mount_of(settings["path"])
    if mount.kind != "xfs" or "prjquota" not in mount.options:
        raise Trouble(f"{settings['path']} is not on XFS with prjquota. Mount it.")
    make_folder(folder)
    status = os.lstat(folder)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid or status.st_mode & 0o022:
        raise Trouble(f"{folder} is not a directory that only root may write to. Remove it.")
    with locked():
        taken = {record.directory for record in records()}
        names = itertools.chain([f"{folder}/{job}"], (f"{folder}/{job}.{count}" for count in itertools.count(2)))
        record = Record(
            node=env["SLURMD_NODENAME"],
            job=job,
            restart=int(env.get("SLURM_JOB_RESTART_COUNT", 0)),  # by the epilog, a requeue has raised it
            whole=allocation.array or env.get("SLURM_HET_JOB_ID", job),
            task=allocation.task,
            directory=next(name for name in names if name not in taken and not os.path.lexists(name)),
            mount=mount.point,
            project=janitor.free_project(mount.point, settings["first_project_id"]),
            soft=soft,
            hard=math.ceil(soft * (100 + settings["hard_margin_percent"]) / 100),
            peak=0,
            boot=boot_id(),
            text=mailbox.text_id(settings["text"]) if settings["mail"] else "",
        )
        record.save()
        os.mkdir(record.directory, 0o700)
    xfs.confine(record.mount, record.directory, record.project, record.soft, record.hard)
    os.chown(record.directory, int(env["SLURM_JOB_UID"]), int(env["SLURM_JOB_GID"]))


def epilog(call: Call) -> None:
    node = call.env["SLURMD_NODENAME"]
    for record in in_use(node, call.env["SLURM_JOB_ID"]):
        try:
            _report(record)
        except (Trouble, OSError) as error:
            log(f"the mail of job {record.job} may lack its scratch quota: {error}")
        call.run_site()
        gone = False
        try:
            gone = janitor.clean(record, _CLEAN_SECONDS)
        finally:
            if not gone:
                janitor.end(record)
                janitor.start(node)


def _report(record: Record) -> None:
    if not record.text or not record.soft:
        return
    used = max(xfs.quotas(record.mount).get(record.project, xfs.Quota()).used, record.peak)
    if used >= record.soft:
        numbers = int(record.job), record.restart, int(record.whole), int(record.task or -1)
        sizes = used // 1024, record.soft // 1024, record.hard // 1024
        with locked("comment"):
            mailbox.publish(record.node, mailbox.Note(*numbers, *sizes, int(time.time()), int(record.text)))
