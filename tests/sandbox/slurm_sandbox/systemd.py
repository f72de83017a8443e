"""systemd as a sandbox's PID 1, so that slurmctld and slurmdbd run from the units that Slurm's packages have."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from .host import SandboxError, wait_for

UNITS = ("slurmdbd", "slurmctld")
READY = "systemctl is-active --quiet systemd-journald"

# Follows config.INIT. $4 is its cgroup. No unit of a usual boot runs, and the kernel's settings are out of its reach.
INIT = """\
echo 0 >"$4/cgroup.procs"
rm -rf root/etc/systemd/system/*.wants root/usr/lib/systemd/system/*.wants root/lib/systemd/system/*.wants
rm -rf root/usr/lib/systemd/system-generators root/lib/systemd/system-generators
for target in sysinit basic network-online; do
    printf '[Unit]\\nDefaultDependencies=no\\n' >"root/etc/systemd/system/$target.target"
done
printf '[Unit]\\nWants=systemd-journald.service\\n' >root/etc/systemd/system/sandbox.target
uname -n >root/etc/hostname
for path in root/proc/sys*; do mount --bind -o ro $path $path; done
exec unshare --cgroup sh -ec '
mount -t cgroup2 cgroup2 root/sys/fs/cgroup
exec setpriv --bounding-set=-sys_boot,-sys_module,-sys_time,-sys_rawio,-audit_control,-audit_read,-syslog \\
    chroot root env container=slurm-sandbox /lib/systemd/systemd --unit=sandbox.target >/dev/null 2>&1'
"""


def make_cgroup(folder: Path, host: str) -> str:
    """One for the host, within the sandbox's, which is below this process's own. The folder gets a link to that."""
    mount = re.search(r"^\S+ (\S+) cgroup2 rw", Path("/proc/self/mounts").read_text(), re.M)
    own = re.search(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.M)
    if not mount or not own:
        raise SandboxError("--systemd needs a writable cgroup2 file system. Mount one, or leave that option out.")
    path = Path(f"{mount.group(1)}{own.group(1)}/slurm-sandbox-{folder.name}")
    if not (folder / "cgroup").is_symlink():
        (folder / "cgroup").symlink_to(path)
    (path / host).mkdir(parents=True, exist_ok=True)
    return str(path / host)


def has_cgroup(folder: Path) -> bool:
    return (folder / "cgroup").exists()


def remove_cgroup(folder: Path) -> None:
    def removed() -> bool:
        for path, __, __ in os.walk((folder / "cgroup").resolve(), topdown=False):
            with contextlib.suppress(OSError):  # its last processes may still be ending
                os.rmdir(path)
        return not has_cgroup(folder)

    wait_for("the sandbox's cgroup to empty", removed)
