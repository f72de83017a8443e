"""Runs a program, such as a guest's kernel, where it can do little to this machine.

It has its own PID, mount, network, IPC and UTS namespaces. It sees this machine's files read-only, except for one
folder. Its TMPDIR is a tmpfs of a fixed size. It cannot mount, open a disk, or raise its priority.
"""

from __future__ import annotations

import ctypes
import os
import struct
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

_NAMESPACES = ("--mount", "--pid", "--net", "--ipc", "--uts")
# mount_setattr(2) has this number on every architecture. The command `mount` offers it only from util-linux 2.39.
_MOUNT_SETATTR = 442
_AT_FDCWD, _AT_RECURSIVE = -100, 0x8000
_READ_ONLY, _NO_DEVICES = 0x1, 0x4

# Runs when every mount is read-only. $1 is the folder, $2 the size of the tmpfs in MB, and the rest is the program.
# The last shell stays as PID 1, and ends with the program. The one capability left lets it read other users' files.
_FINISH = """\
mount -n -o remount,bind,rw "$1"
mount -n -t tmpfs -o "size=$2m,mode=700,nodev" memory "$1/memory"
for device in /dev/null /dev/zero /dev/urandom; do
    mount -n --bind $device $device
    mount -n -o remount,bind,ro,dev $device
done
mount -n -t proc -o ro proc /proc
cd "$1"
export TMPDIR="$1/memory"
shift 2
exec prlimit --nice=0 --rtprio=0 --core=0 setpriv --no-new-privs --inh-caps=-all --bounding-set=-all,+dac_override \\
    sh -c '"$@"; exit' confined "$@"
"""


def start(argv: Sequence[str], folder: Path, tmpfs_mb: int, stat_file: Path, log: Path) -> None:
    """`stat_file` gets the /proc/PID/stat of the namespace's first process. Killing that process ends them all."""
    (folder / "memory").mkdir()
    inside = [sys.executable, "-IS", __file__, str(stat_file), str(folder), str(tmpfs_mb), *argv]
    with log.open("w") as output:
        subprocess.run(
            ["setsid", "--fork", "unshare", *_NAMESPACES, "--fork", *inside],
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            check=True,
        )


def _make_every_mount_read_only() -> None:
    attributes = struct.pack("4Q", _READ_ONLY | _NO_DEVICES, 0, 0, 0)
    number = ctypes.c_long
    arguments = (number(_AT_FDCWD), b"/", number(_AT_RECURSIVE), attributes, number(len(attributes)))
    if ctypes.CDLL(None, use_errno=True).syscall(number(_MOUNT_SETATTR), *arguments):
        sys.exit(f"the mounts cannot be made read-only, which takes Linux 5.12: {os.strerror(ctypes.get_errno())}")


def _confine(stat_file: str, folder: str, *rest: str) -> None:
    """Runs as PID 1 of the new namespaces. /proc is still the machine's, and so gives the outside PID."""
    if os.getpid() != 1:
        sys.exit("this changes every mount, so it runs only in new namespaces. Call start().")
    Path(stat_file).write_text(Path("/proc/self/stat").read_text())
    subprocess.run(["mount", "-n", "--bind", folder, folder], check=True)
    _make_every_mount_read_only()
    os.execvp("sh", ["sh", "-ec", _FINISH, "finish", folder, *rest])


if __name__ == "__main__":
    _confine(*sys.argv[1:])
