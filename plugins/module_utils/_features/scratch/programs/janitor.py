"""The one process on a node that runs while it has job directories. It notes peaks, and finishes slow clean-ups."""

from __future__ import annotations

import contextlib
import os
import re
import time

from ...._programs.host import Trouble, log, try_lock
from ...._programs.queries import table
from . import tree, xfs
from .directories import FOLDER, KB_IN_GB, JobDirectory, boot_id, in_use, locked, noted_directories, settings_of
from .paths import JOBS

_ASK_SECONDS = 3600  # between questions to slurmctld about jobs whose epilog may never have run
_USUAL_SAMPLE_SECONDS = 10
_SECONDS_TO_DESCEND = 60
_ALIVE = "--states=RUNNING,SUSPENDED,STOPPED,CONFIGURING,COMPLETING"
_NEARLY = 0.99  # two ways to measure a directory may differ by the rest


def clean(job_dir: JobDirectory, seconds: float, seconds_to_descend: float = 0) -> bool:
    """Remove a job's directory, its quota and its note, and tell whether they are gone."""
    path = job_dir.directory
    if os.path.lexists(path):
        removed = tree.remove(path, seconds, seconds_to_descend)
        if 0 < job_dir.hard < removed * _NEARLY:
            log(f"job {job_dir.job} had {removed / KB_IN_GB:.2f} GB in {path}, so it got around its quota")
        if os.path.lexists(path):
            return False
    xfs.lift(job_dir.mount, job_dir.project)
    with locked(), contextlib.suppress(FileNotFoundError):
        os.unlink(job_dir.note_path)
    return True


def mark_ended(job_dir: JobDirectory) -> None:
    """Leave a directory to the next sweep."""
    with locked():
        if os.path.exists(job_dir.note_path):
            job_dir._replace(ended=True).save_note()


def live_jobs() -> set[str]:
    return {row["JobID"] for row in table("squeue", ["JobID"], _ALIVE)}


def end_dead_jobs(node: str) -> None:
    """For the jobs whose epilog never ran."""
    job_dirs = in_use(node)
    if not job_dirs:
        return
    alive = live_jobs()
    for job_dir in job_dirs:
        if job_dir.job not in alive:
            mark_ended(job_dir)


def _orphans(folder: str) -> list[str]:
    """The names of the directories that look like a job's, and have no note."""
    noted = {job_dir.directory for job_dir in noted_directories()}
    with os.scandir(folder) as entries:
        unnoted = [entry for entry in entries if entry.is_dir(follow_symlinks=False) and entry.path not in noted]
    return [entry.name for entry in unnoted if re.fullmatch(r"[0-9]+(\.[0-9]+)?", entry.name)]


def _adopt_orphans(node: str) -> None:
    """Give a note to each directory that has lost it, as happens when a node without a system disk reboots.

    The sweep then removes it. So it must have one of our project ids, and its job must have ended.
    """
    settings = settings_of(node)
    folder = f"{settings.get('path')}/{JOBS}"
    if "gres" not in settings or not os.path.isdir(folder) or not _orphans(folder):
        return
    alive = live_jobs()
    mount = xfs.mount_of(folder).point
    first_project = settings["first_project_id"]
    with locked():
        for name in _orphans(folder):
            if name.partition(".")[0] in alive:
                continue
            path = f"{folder}/{name}"
            project = xfs.project_of(path)
            if project < first_project or project in xfs.site_projects():
                log(f"{path} stays, since its project {project} is not one of ours. Remove it if nobody needs it.")
                continue
            if project in _noted_projects():  # another job has it by now, and that job's limits must stay
                project = free_project(mount, first_project)
            orphan = JobDirectory(
                node=node,
                job=name,
                restart=0,
                whole="",
                task="",
                directory=path,
                mount=mount,
                project=project,
                soft=0,
                hard=0,
                peak=0,
                boot="",  # not this boot, so the sweep takes it
                text="",
            )
            orphan.save_note()


def _noted_projects() -> set[int]:
    return {job_dir.project for job_dir in noted_directories()}


def free_project(mount: str, first: int) -> int:
    """Call it under the lock. A project that still has files is not free: a process may hold deleted ones open."""
    taken = {*xfs.quotas(mount), *xfs.site_projects(), *_noted_projects()}
    project = first
    while project in taken:
        project += 1
    return project


def sweep(node: str, seconds: float) -> None:
    """Clean up after jobs that have ended, also by a crash. Each gets this much time from its first removal."""
    for job_dir in noted_directories(node):
        if job_dir.ended or job_dir.boot != boot_id():
            clean(job_dir, seconds, _SECONDS_TO_DESCEND)


def _note_peaks(node: str, seconds: float) -> None:
    """For the mail: a job that has used up its quota may delete its files before the epilog looks."""
    job_dirs = in_use(node)
    quotas = {mount: xfs.quotas(mount) for mount in {job_dir.mount for job_dir in job_dirs}}
    for job_dir in job_dirs:
        used = quotas[job_dir.mount].get(job_dir.project, xfs.Quota()).used
        is_used_up = 0 < job_dir.soft <= used
        if job_dir.text and is_used_up and job_dir.peak < used * _NEARLY:
            written = min(tree.written(job_dir.directory, seconds), used)
            with locked():
                if job_dir in in_use(node, job_dir.job):  # the epilog may have come meanwhile
                    job_dir._replace(peak=max(written, job_dir.peak)).save_note()


def _serve(node: str) -> None:
    """Work until the node has no job directories left."""
    last_asked = time.monotonic()
    is_first_round = True
    last_error = ""
    while True:
        began = time.monotonic()
        seconds = settings_of(node).get("sample_seconds", _USUAL_SAMPLE_SECONDS)
        try:
            if is_first_round:
                is_first_round = False
                _adopt_orphans(node)
            if began > last_asked + _ASK_SECONDS:
                last_asked = began
                end_dead_jobs(node)
            _note_peaks(node, seconds)
            sweep(node, seconds)
        except (Trouble, OSError) as error:
            if str(error) != last_error:
                last_error = str(error)
                log(last_error)
        time.sleep(max(began + seconds - time.monotonic(), 0))
        if not noted_directories(node):
            return


def start(node: str) -> None:
    """Fork the janitor, unless it runs already. This returns once the janitor is apart from the hook."""
    lock_path = f"{FOLDER}/{node}.janitor.lock"
    lock = try_lock(lock_path)
    if lock is None:
        return
    read_end, write_end = os.pipe()
    if os.fork():
        os.close(lock)
        os.close(write_end)
        os.read(read_end, 1)  # waits until the janitor has closed its copy of write_end
        os.close(read_end)
        return
    try:
        _detach()
        os.close(write_end)
        while lock is not None:
            _serve(node)
            os.close(lock)
            # A prolog may have come while the lock was still held.
            lock = try_lock(lock_path) if noted_directories(node) else None
    finally:
        os._exit(0)


def _detach() -> None:
    """Slurm kills a hook's process group, and waits for its output to close."""
    os.setsid()
    os.chdir("/")
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
