"""The one process on a node that runs while it has job directories. It notes peaks, and finishes slow clean-ups."""

from __future__ import annotations

import contextlib
import os
import re
import time

from ...._programs.host import Trouble, log, try_lock
from ...._programs.queries import table
from . import tree, xfs
from .records import FOLDER, JOBS, KB_IN_GB, Record, boot_id, in_use, locked, records, settings_of

_ASK_SECONDS = 3600  # between questions to slurmctld about jobs whose epilog may never have run
_USUAL_SECONDS = 10
_ALIVE = "--states=RUNNING,SUSPENDED,STOPPED,CONFIGURING,COMPLETING"


def clean(record: Record, seconds: float) -> bool:
    """Remove a job's directory, its quota and its record, and tell whether they are gone."""
    if os.path.lexists(record.directory):
        removed = tree.remove(record.directory, seconds)
        if 0 < record.hard < removed * 0.99:
            log(f"job {record.job} had {removed / KB_IN_GB:.2f} GB in {record.directory}, so it got around its quota")
        if os.path.lexists(record.directory):
            return False
    xfs.lift(record.mount, record.project)
    with locked(), contextlib.suppress(FileNotFoundError):
        os.unlink(record.path)
    return True


def end(record: Record) -> None:
    """Leave a directory to the janitor."""
    with locked():
        if os.path.exists(record.path):
            record._replace(ended=True).save()


def live_jobs() -> set[str]:
    return {row["JobID"] for row in table("squeue", ["JobID"], _ALIVE)}


def end_dead_jobs(node: str) -> None:
    known = in_use(node)
    alive = live_jobs() if known else set()
    for record in known:
        if record.job not in alive:
            end(record)


def _unnoted(folder: str) -> list[str]:
    """The names of the directories that look like a job's, and have no record."""
    known = {record.directory for record in records()}
    with os.scandir(folder) as entries:
        directories = [entry for entry in entries if entry.is_dir(follow_symlinks=False) and entry.path not in known]
    return [entry.name for entry in directories if re.fullmatch(r"[0-9]+(\.[0-9]+)?", entry.name)]


def _adopt_orphans(node: str) -> None:
    """Give a record to each directory that has lost it, as happens when a node without a system disk reboots.

    The sweep then removes it. So it must have one of our project ids, and its job must have ended.
    """
    settings = settings_of(node)
    folder = f"{settings.get('path')}/{JOBS}"
    if "gres" not in settings or not os.path.isdir(folder) or not _unnoted(folder):
        return
    alive, mount, first = live_jobs(), xfs.mount_of(folder).point, settings["first_project_id"]
    with locked():
        for name in _unnoted(folder):
            if name.partition(".")[0] in alive:
                continue
            directory = f"{folder}/{name}"
            project = xfs.project_of(directory)
            if project < first or project in xfs.site_projects():
                log(f"{directory} stays, since its project {project} is not one of ours. Remove it if nobody needs it.")
                continue
            if project in {record.project for record in records()}:  # that job's limits must stay
                project = free_project(mount, first)
            Record(node, name, 0, "", "", directory, mount, project, 0, 0, 0, "", "").save()


def free_project(mount: str, first: int) -> int:
    """Call it under the lock. A project that still has files is not free: a process may hold deleted ones open."""
    taken = {*xfs.quotas(mount), *xfs.site_projects(), *(record.project for record in records())}
    return next(project for project in range(first, first + len(taken) + 1) if project not in taken)


def sweep(node: str, seconds: float) -> None:
    """Clean up after jobs that have ended, also by a crash."""
    for record in records(node):
        if record.ended or record.boot != boot_id():
            clean(record, seconds)


def _sample(node: str, seconds: float) -> None:
    live = in_use(node)
    usage = {mount: xfs.quotas(mount) for mount in {record.mount for record in live}}
    for record in live:
        used = usage[record.mount].get(record.project, xfs.Quota()).used
        if record.text and 0 < record.soft <= used and record.peak < used * 0.99:
            peak = max(min(tree.written(record.directory, seconds), used), record.peak)
            with locked():
                if record in in_use(node, record.job):
                    record._replace(peak=peak).save()


def _serve(node: str) -> None:
    asked, first, said = time.monotonic(), True, ""
    while True:
        began, seconds = time.monotonic(), settings_of(node).get("sample_seconds", _USUAL_SECONDS)
        try:
            if first:
                first = False
                _adopt_orphans(node)
            if began > asked + _ASK_SECONDS:
                asked = began
                end_dead_jobs(node)
            _sample(node, seconds)
            sweep(node, seconds)
        except (Trouble, OSError) as error:
            if str(error) != said:
                log(said := str(error))
        time.sleep(max(began + seconds - time.monotonic(), 0))
        if not records(node):
            return


def start(node: str) -> None:
    """Unless it runs already. Slurm kills a hook's process group, and waits for its output to close."""
    path = f"{FOLDER}/{node}.janitor.lock"
    lock = try_lock(path)
    if lock is None:
        return
    (detached, detaching), child = os.pipe(), os.fork()
    if child:
        for descriptor in (lock, detaching):
            os.close(descriptor)
        os.read(detached, 1)
        os.close(detached)
        return
    try:
        os.setsid()
        os.chdir("/")
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        os.close(detaching)
        while lock is not None:
            _serve(node)
            os.close(lock)
            lock = try_lock(path) if records(node) else None  # a prolog may have come while the lock was still held
    finally:
        os._exit(0)
