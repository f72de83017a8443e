"""This host's slurmctld and slurmd. From 23.11 on, Slurm's own units pass --systemd, and then there is no PID file."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Mapping

_LISTENING = "0A"


def _read(path: str) -> str:
    """Empty for a process that has ended."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""


def started(pid: int, daemon: str) -> int:
    """When a process began, or 0 unless it is this daemon and runs. Debian's can have -wlm in their names."""
    name, __, rest = _read(f"/proc/{pid}/stat").partition("(")[2].rpartition(") ")
    return int(rest.split()[19]) if name.partition("-")[0] == daemon and not rest.startswith("Z") else 0


def _from_files(daemon: str, pattern: str) -> Iterator[int]:
    for path in glob.glob(re.sub("%[nh]", "*", glob.escape(pattern))):
        with contextlib.suppress(ValueError):
            if started(pid := int(_read(path)), daemon):
                yield pid


def _under_systemd(daemon: str) -> list[int]:
    """Without their forks, which are younger, and without those in containers."""
    running = sorted((started(int(name), daemon), int(name)) for name in os.listdir("/proc") if name.isdecimal())
    oldest: dict[str, int] = {}
    for pid in (pid for began, pid in running if began):
        words = _read(f"/proc/{pid}/cmdline")
        if "--systemd" in words.split("\0") and _link(f"/proc/{pid}/ns/pid") == _link("/proc/self/ns/pid"):
            oldest.setdefault(words + _read(f"/proc/{pid}/cgroup"), pid)
    return list(oldest.values())


def _ports(pid: int) -> set[int]:
    held = set(map(_link, glob.glob(f"/proc/{pid}/fd/*")))
    rows = [line.split() for table in ("tcp", "tcp6") for line in _read(f"/proc/{pid}/net/{table}").splitlines()[1:]]
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING and f"socket:[{row[9]}]" in held}


def slurmctld(config: Mapping[str, str]) -> int:
    """The PID of this cluster's, or 0. Another cluster's on the same host is known by its port."""
    for pid in _from_files("slurmctld", config.get("slurmctldpidfile", "/var/run/slurmctld.pid")):
        return pid
    port = int(config.get("slurmctldport", "6817").partition("-")[0])
    return next((pid for pid in _under_systemd("slurmctld") if port in (_ports(pid) or {port})), 0)


def slurmds(config: Mapping[str, str]) -> set[int]:
    return {*_from_files("slurmd", config.get("slurmdpidfile", "/var/run/slurmd.pid")), *_under_systemd("slurmd")}


def has_systemd() -> bool:
    return os.path.isdir("/run/systemd/system")
