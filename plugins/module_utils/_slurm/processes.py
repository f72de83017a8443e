"""This host's slurmctld and slurmd. From 23.11 on, Slurm's own units pass --systemd, and then there is no PID file."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Mapping

_LISTENING = "0A"  # a socket's state in /proc/net/tcp
_START_TIME = 19  # among the fields of /proc/PID/stat that follow the name


def _read(path: str) -> str:
    """Empty for a process that has ended."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _link(path: str) -> str:
    """Where a link leads. Empty for a process that has ended."""
    try:
        return os.readlink(path)
    except OSError:
        return ""


def started(pid: int, daemon: str) -> int:
    """When a process began, in ticks since the boot. 0 unless the process is this daemon and runs."""
    after_pid = _read(f"/proc/{pid}/stat").partition("(")[2]
    name, __, fields = after_pid.rpartition(") ")
    is_daemon = name.partition("-")[0] == daemon  # Debian's can have -wlm in their names
    is_zombie = fields.startswith("Z")
    if not is_daemon or is_zombie:
        return 0
    return int(fields.split()[_START_TIME])


def _from_pid_files(daemon: str, pid_file: str) -> Iterator[int]:
    """The running daemons that PID files name. In `pid_file`, %n and %h stand for any node and any host."""
    pattern = re.sub("%[nh]", "*", glob.escape(pid_file))
    for path in glob.glob(pattern):
        with contextlib.suppress(ValueError):
            pid = int(_read(path))
            if started(pid, daemon):
                yield pid


def _oldest_first(daemon: str) -> list[int]:
    """All processes with the daemon's name."""
    pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    by_start = sorted((started(pid, daemon), pid) for pid in pids)
    return [pid for start, pid in by_start if start]


def _is_in_container(pid: int) -> bool:
    return _link(f"/proc/{pid}/ns/pid") != _link("/proc/self/ns/pid")


def _under_systemd(daemon: str) -> list[int]:
    """The daemons that run with --systemd, without their forks, and without those in containers."""
    # A fork has the command line and the cgroup of its daemon, and is younger.
    oldest: dict[tuple[str, str], int] = {}
    for pid in _oldest_first(daemon):
        command_line = _read(f"/proc/{pid}/cmdline")
        if "--systemd" in command_line.split("\0") and not _is_in_container(pid):
            cgroup = _read(f"/proc/{pid}/cgroup")
            oldest.setdefault((command_line, cgroup), pid)
    return list(oldest.values())


def _listening_ports(pid: int) -> set[int]:
    open_files = {_link(path) for path in glob.glob(f"/proc/{pid}/fd/*")}
    ports = set()
    for table in ("tcp", "tcp6"):
        for line in _read(f"/proc/{pid}/net/{table}").splitlines()[1:]:
            columns = line.split()
            address, state, inode = columns[1], columns[3], columns[9]
            if state == _LISTENING and f"socket:[{inode}]" in open_files:
                ports.add(int(address.rpartition(":")[2], 16))
    return ports


def slurmctld(config: Mapping[str, str]) -> int:
    """The PID of this cluster's slurmctld, or 0. Another cluster's on the same host is known by its port."""
    pid_file = config.get("slurmctldpidfile", "/var/run/slurmctld.pid")
    if pid := next(_from_pid_files("slurmctld", pid_file), 0):
        return pid
    first_port = int(config.get("slurmctldport", "6817").partition("-")[0])
    for pid in _under_systemd("slurmctld"):
        ports = _listening_ports(pid)
        if first_port in ports or not ports:  # one that shows no port may be this cluster's
            return pid
    return 0


def slurmds(config: Mapping[str, str]) -> set[int]:
    """The PID of each slurmd on this host."""
    pid_file = config.get("slurmdpidfile", "/var/run/slurmd.pid")
    return {*_from_pid_files("slurmd", pid_file), *_under_systemd("slurmd")}


def has_systemd() -> bool:
    return os.path.isdir("/run/systemd/system")
