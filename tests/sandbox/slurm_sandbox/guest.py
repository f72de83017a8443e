"""A sandbox inside a user-mode Linux guest, whose kernel has XFS quotas. Each node has its own disk at /scratch.

The guest sees this machine's files and can write to its own folder, so commands reach it as files in that folder.
"""

from __future__ import annotations

import json
import marshal
import os
import random
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import config, confinement, relay
from .cluster import Sandbox, subject
from .host import SandboxError, check, require, wait_for

VERSION = "24.11"
_DISK_GB = 3
_MEMORY_MB = 2048
_TMPFS_MB = _MEMORY_MB + 16  # the kernel keeps the guest's memory in a file there
_SETTINGS = (
    *config.with_local_gres(_DISK_GB),
    # Every system call is slow here.
    "SchedulerParameters=batch_sched_delay=0,bf_interval=3",
    "MessageTimeout=60",
    "AuthInfo=cred_expire=60",
)
_INIT = """#!/bin/sh
export PATH=/usr/sbin:/usr/bin:/sbin:/bin SLURM_SANDBOX_STATE=/run/sandbox PYTHONPATH={package}
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t tmpfs run /run
insmod /usr/lib/uml/modules/$(uname -r)/kernel/fs/overlayfs/overlay.ko
exec {python} -m slurm_sandbox.guest {folder} {root} {options}
"""
_SSH = """#!/bin/sh
case " $* " in *" -O "*) exit 0 ;; esac
while [ $# -gt 2 ]; do shift; done
exec {python} -IS {relay} {folder} "$1" root sh -c "$2"
"""


class _Slow(Sandbox):
    """Each system call in the guest waits for this machine's scheduler, so it is very slow beside other work."""

    poll_seconds = 0.5  # or asking would take most of its one CPU
    patience = 5


class Guest(_Slow):
    def is_guest(self) -> bool:
        return (self.folder / "console").exists()

    def up(self, version: str = VERSION, *, root: Path | None = None, **options: Any) -> Sandbox:
        if root or version != VERSION:
            raise SandboxError(
                f"--xfs goes with --slurm {VERSION} alone. With another root in the guest, the machine itself has gone "
                "down, for a reason that is not known. Leave out --xfs, or --slurm and --root."
            )
        return super().up(version, **options)

    def _boot(self, root: Path, options: config.Options) -> None:
        if options.ssh or options.systemd:
            raise SandboxError("a guest has neither real SSH nor systemd. Leave out --xfs, or --ssh and --systemd.")
        require({"linux.uml": "user-mode-linux", "mkfs.xfs": "xfsprogs", "insmod": "kmod"})
        folder, disks = self.folder, [self.folder / f"{node}.img" for node in config.NODES]
        for disk in disks:
            check(["mkfs.xfs", "-q", "-d", f"file,name={disk},size={_DISK_GB}g"])
        usual = [line for line in _SETTINGS if subject(line) not in map(subject, options.settings)]
        inner = json.dumps(options._replace(settings=[*options.settings, *usual])._asdict())
        words = {"python": sys.executable, "relay": relay.__file__, "package": Path(__file__).parents[1]}
        words.update(folder=folder, root=root, options=inner)
        for name, text in (("init", _INIT), ("ssh", _SSH)):
            (folder / name).write_text(text.format(**{key: shlex.quote(str(word)) for key, word in words.items()}))
            (folder / name).chmod(0o700)
        self.inventory.write_text(config.inventory(config.DIRECT.format(ssh=folder / "ssh"), "/usr/bin/python3"))
        argv = ["linux.uml", f"mem={_MEMORY_MB}M", "rootfstype=hostfs", "rw", f"init={folder}/init"]
        argv += ["con=null", "con0=null,fd:1", f"uml_dir={folder}"]
        argv += [f"ubd{index}={disk}" for index, disk in enumerate(disks)]
        # The guest is several times faster on one CPU, where no other has to be woken for each system call.
        cpu = random.choice(sorted(os.sched_getaffinity(0)))
        self.start_confined(["taskset", "-c", str(cpu), *argv])
        wait_for("the guest", lambda: (folder / "asked").exists() or not self.running(), 600)
        if not self.running():
            raise SandboxError(f"the guest has ended:\n{(folder / 'console').read_text()[-3000:]}")
        self.run(config.OWN_FILES, host="gpu2")
        for index, node in enumerate(config.NODES):
            self.run(f"mkdir -p /scratch; mknod /dev/{node}-disk b 98 {16 * index}", host=node)
            self.mount(node, "prjquota")

    def start_confined(self, argv: Sequence[str], tmpfs_mb: int = _TMPFS_MB) -> None:
        """`down` kills the first process of the program's PID namespace, and the kernel then ends all the others."""
        stat_file = self.folder / f"{config.CONTROLLER}.stat"
        confinement.start(argv, self.folder, tmpfs_mb, stat_file, self.folder / "console")
        wait_for("the guest's namespaces", lambda: stat_file.exists() and stat_file.stat().st_size)

    def mount(self, node: str, options: str) -> None:
        script = f"! mountpoint -q /scratch || umount /scratch; mount -o {options} /dev/{node}-disk /scratch"
        self.run(script, host=node)

    def argv(self, command: Sequence[str], host: str = config.CONTROLLER, user: str = "root") -> list[str]:
        return [sys.executable, "-IS", relay.__file__, str(self.folder), host, user, *command]

    def logs(self) -> str:
        return (self.folder / "console").read_text()[-3000:]


def serve(folder: str, root: str, options: str) -> None:
    """Runs as the guest's first process."""

    def answer(name: str, asked: Any) -> None:
        host, user, command, stdin = asked
        done = subprocess.run(sandbox.argv(command, host, user), input=stdin, capture_output=True, check=False)
        relay.put(f"{folder}/{name}", (done.returncode, done.stdout, done.stderr))

    sandbox = _Slow("guest").up(root=Path(root), **json.loads(options))
    os.mkdir(f"{folder}/asked")
    while True:
        for name in os.listdir(f"{folder}/asked"):
            if not name.endswith(".part"):
                threading.Thread(
                    target=answer, args=(name, marshal.loads(relay.take(f"{folder}/asked/{name}")))
                ).start()
        time.sleep(0.02)


if __name__ == "__main__":
    serve(*sys.argv[1:])
