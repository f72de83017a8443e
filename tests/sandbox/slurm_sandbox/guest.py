"""A sandbox inside a QEMU guest, whose kernel has XFS quotas. Each node has its own disk at /scratch.

QEMU emulates the processor, so this machine needs no KVM. The guest has no network. It reads the root, and can write
to the sandbox's folder, so commands reach it as files in that folder.
"""

from __future__ import annotations

import json
import marshal
import os
import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import config, relay
from .cluster import Sandbox, subject
from .host import PATH, SandboxError, check, detach, require, wait_for
from .kernel import SHARED, cached_kernel

_QEMU = "qemu-system-x86_64"
_DISK_GB = 3
_MEMORY_MB = 2048
_SETTINGS = (
    *config.with_local_gres(_DISK_GB),
    # Everything is slow here.
    "SchedulerParameters=batch_sched_delay=0,bf_interval=3",
    "MessageTimeout=60",
    "AuthInfo=cred_expire=60",
)
# QEMU translates code anew for each address that it runs at, so addresses are not randomised.
_KERNEL_OPTIONS = "console=ttyS0 quiet panic=-1 norandmaps nokaslr mitigations=off init_on_alloc=0"
_INIT = f"""\
export PATH={PATH} SLURM_SANDBOX_STATE=/run/sandbox PYTHONPATH={SHARED}
exec python3 -m slurm_sandbox.guest {{options}}
"""
_SSH = """#!/bin/sh
case " $* " in *" -O "*) exit 0 ;; esac
while [ $# -gt 2 ]; do shift; done
exec {relay} "$1" root sh -c "$2"
"""
# Notes its own process in the file $0, and becomes QEMU.
_START = 'read -r stat </proc/self/stat; echo "$stat" >"$0"; exec "$@"'


class _Slow(Sandbox):
    poll_seconds = 0.5  # or asking would take most of the guest's time
    patience = 5


class Guest(_Slow):
    def is_guest(self) -> bool:
        return (self.folder / "console").exists()

    def _boot(self, root: Path, options: config.Options) -> None:
        if options.ssh or options.systemd:
            raise SandboxError("a guest has neither real SSH nor systemd. Leave out --xfs, or --ssh and --systemd.")
        require({_QEMU: "qemu-system-x86", "mkfs.xfs": "xfsprogs"})
        self._fill_folder(options)
        self._start_qemu(root)
        wait_for("the guest", lambda: (self.folder / "asked").exists() or not self.running(), 600)
        if not self.running():
            raise SandboxError(f"the guest has ended:\n{self.logs()}")
        self.run(config.OWN_FILES, host="gpu2")
        for node, disk in zip(config.NODES, ("vda", "vdb"), strict=True):
            self.run(f"mkdir -p /scratch; mknod /dev/{node}-disk b $(tr : ' ' </sys/block/{disk}/dev)", host=node)
            self.mount(node, "prjquota")

    def _fill_folder(self, options: config.Options) -> None:
        folder = self.folder
        for node in config.NODES:
            check(["mkfs.xfs", "-q", "-d", f"file,name={folder}/{node}.img,size={_DISK_GB}g"])
        shutil.copytree(Path(__file__).parent, folder / "slurm_sandbox")
        usual = [line for line in _SETTINGS if subject(line) not in map(subject, options.settings)]
        inner = json.dumps(options._replace(settings=[*options.settings, *usual])._asdict())
        (folder / "init").write_text(_INIT.format(options=shlex.quote(inner)))
        (folder / "ssh").write_text(_SSH.format(relay=shlex.join(self._relay())))
        (folder / "ssh").chmod(0o700)
        self.inventory.write_text(config.inventory(config.DIRECT.format(ssh=folder / "ssh"), "/usr/bin/python3"))

    def _start_qemu(self, root: Path) -> None:
        """It runs in the folder. `down` kills it."""
        kernel, stat_file = cached_kernel(), self.folder / f"{config.CONTROLLER}.stat"
        (self.folder / "root").symlink_to(root)  # a comma in its path would end QEMU's option
        argv = [_QEMU, "-accel", "tcg", "-m", str(_MEMORY_MB), "-nodefaults", "-no-reboot"]
        argv += ["-display", "none", "-serial", "stdio", "-append", _KERNEL_OPTIONS]
        argv += ["-kernel", str(kernel / "kernel"), "-initrd", str(kernel / "initramfs")]
        argv += ["-virtfs", "local,mount_tag=root,path=root/,security_model=none,readonly=on,multidevs=remap"]
        argv += ["-virtfs", "local,mount_tag=shared,path=.,security_model=none,multidevs=remap"]
        for node in config.NODES:
            argv += ["-drive", f"file={node}.img,format=raw,if=virtio,cache=unsafe"]
        detach(["sh", "-c", _START, str(stat_file), *argv], self.folder / "console", cwd=self.folder)
        wait_for("QEMU", lambda: stat_file.exists() and stat_file.stat().st_size)

    def mount(self, node: str, options: str) -> None:
        script = f"! mountpoint -q /scratch || umount /scratch; mount -o {options} /dev/{node}-disk /scratch"
        self.run(script, host=node)

    def argv(self, command: Sequence[str], host: str = config.CONTROLLER, user: str = "root") -> list[str]:
        return [*self._relay(), host, user, *command]

    def _relay(self) -> list[str]:
        return [sys.executable, "-IS", relay.__file__, str(self.folder)]

    def logs(self) -> str:
        return (self.folder / "console").read_text(errors="replace")[-6000:]


def serve(options: str) -> None:
    """Runs as the guest's first process."""

    def answer(name: str, asked: Any) -> None:
        host, user, command, stdin = asked
        done = subprocess.run(sandbox.argv(command, host, user), input=stdin, capture_output=True, check=False)
        relay.put(f"{SHARED}/{name}", (done.returncode, done.stdout, done.stderr))

    sandbox = _Slow("guest").up(root=Path("/"), **json.loads(options))
    os.mkdir(f"{SHARED}/asked")
    while True:
        for name in os.listdir(f"{SHARED}/asked"):
            if not name.endswith(".part"):
                threading.Thread(
                    target=answer, args=(name, marshal.loads(relay.take(f"{SHARED}/asked/{name}")))
                ).start()
        time.sleep(0.05)


if __name__ == "__main__":
    serve(*sys.argv[1:])
