"""XFS project quotas. xfs_quota exits with 0 on most failures, so what it was told is read back."""

from __future__ import annotations

import contextlib
import os
import re
from typing import NamedTuple

from ...._programs.host import Trouble, run


class Mount(NamedTuple):
    point: str
    kind: str
    options: list[str]


class Quota(NamedTuple):
    """In KB."""

    used: int = 0
    soft: int = 0
    hard: int = 0


def mount_of(path: str) -> Mount:
    """The innermost mount that holds a path. Of several on one point, the last hides the others."""
    path = os.path.realpath(path)
    found = Mount("", "", [])
    with open("/proc/self/mountinfo", encoding="utf-8", errors="surrogateescape") as file:
        for mount in map(_parse_mount, file):
            if os.path.commonpath([path, mount.point]) == mount.point and len(mount.point) >= len(found.point):
                found = mount
    return found


def _parse_mount(line: str) -> Mount:
    """From a line such as `36 25 8:1 / /scratch rw - xfs /dev/sda1 rw,prjquota`. A space in a path is in octal."""
    left, __, right = line.partition(" - ")
    point = re.sub(r"\\([0-7]{3})", lambda match: chr(int(match.group(1), 8)), left.split(" ")[4])
    return Mount(point, kind=right.split(" ")[0], options=right.split()[-1].split(","))


def _xfs_quota(mount: str, *commands: str) -> str:
    words = [word for command in commands for word in ("-c", command)]
    return run(["xfs_quota", "-x", "-D", os.devnull, "-P", os.devnull, *words, mount], timeout=60)


def quotas(mount: str, *first: str) -> dict[int, Quota]:
    """Every project that has usage or a limit, after the commands `first`."""
    report = _xfs_quota(mount, *first, "report -pbnN")
    rows = re.findall(r"^#([0-9]+) +([0-9]+) +([0-9]+) +([0-9]+) ", report, re.M)
    return {int(project): Quota(int(used), int(soft), int(hard)) for project, used, soft, hard in rows}


def site_projects() -> set[int]:
    """Those that the site has named, whether they have files yet or not."""
    text = ""
    for path in ("/etc/projid", "/etc/projects"):
        with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            text += file.read() + "\n"
    return {int(number) for number in re.findall(r"(?:^|:)\s*([0-9]+)\s*(?=:|$)", text, re.M)}


def confine(mount: str, directory: str, project: int, soft: int, hard: int) -> None:
    """Make a directory that of a project, with these limits in KB."""
    _xfs_quota(mount, f"project -s -p {directory} {project}")  # after this, the same process would report nothing
    held = quotas(mount, f"limit -p bsoft={soft}k bhard={hard}k {project}").get(project, Quota())
    space = os.statvfs(directory)
    # XFS rounds a limit up to a block. Where it enforces one, it gives that as the size of the file system.
    block_kb = space.f_frsize // 1024
    is_set = soft <= held.soft < soft + block_kb and hard <= held.hard < hard + block_kb
    is_enforced = not soft or space.f_blocks * block_kb <= held.soft
    if not (is_set and is_enforced):
        raise Trouble(f"{mount} does not enforce the quota of {directory}. Mount it with prjquota.")


def project_of(directory: str) -> int:
    match = re.search(r"projid = ([0-9]+)", run(["xfs_io", "-r", "-c", "lsproj", directory]))
    return int(match.group(1)) if match else 0


def lift(mount: str, project: int) -> None:
    """Remove a project's limits, which would outlive its directory."""
    held = quotas(mount, f"limit -p bsoft=0 bhard=0 {project}").get(project, Quota())
    if held.soft or held.hard:
        raise Trouble(f"the quota of project {project} on {mount} could not be removed.")
