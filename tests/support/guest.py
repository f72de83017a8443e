"""A sandbox inside a user-mode Linux guest, whose kernel has XFS quotas. Each node has its own disk at /scratch.

The guest sees this machine's files. Commands reach it as files in a folder, which relay.py serves.
"""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from slurm_sandbox import config
from slurm_sandbox.host import check, require, wait_for
from slurm_sandbox.roots import cached_root

from .cluster import ROOT, Cluster

_RELAY = Path(__file__).with_name("relay.py")
_INIT = """#!/bin/sh
export PATH=/usr/sbin:/usr/bin:/sbin:/bin SLURM_SANDBOX_STATE=/run/sandbox PYTHONPATH={sandbox}
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t tmpfs run /run
insmod /usr/lib/uml/modules/$(uname -r)/kernel/fs/overlayfs/overlay.ko
exec {python} {relay} serve {folder} {root} {settings}
"""
# gpu1 shares the controller's files, as a node with /etc and /usr/local on NFS does. gpu2 has its own.
_OWN_FILES = """cp -a /etc /run/etc; mount --bind /run/etc /etc
for folder in /usr/local /var/lib; do mount -t tmpfs -o mode=755 own $folder; done"""
DISK_GB = 3


class Guest(Cluster):
    def boot(self, version, folder, settings):
        require({"linux.uml": "user-mode-linux", "mkfs.xfs": "xfsprogs", "insmod": "kmod", "ip": "iproute2"})
        self.version, self.folder, self.inventory = version, folder, folder / "hosts.ini"
        disks = [folder / f"{node}.img" for node in config.NODES]
        for disk in disks:
            check(["mkfs.xfs", "-q", "-d", f"file,name={disk},size={DISK_GB}g"])
        words = {"python": sys.executable, "relay": _RELAY, "folder": folder, "root": cached_root(version)}
        words = {name: shlex.quote(str(word)) for name, word in {**words, "sandbox": ROOT / "tests/sandbox"}.items()}
        scripts = {
            "init": _INIT.format(**words, settings=shlex.join(settings)),
            "ssh": '#!/bin/sh\ncase " $* " in *" -O "*) exit 0 ;; esac\nwhile [ $# -gt 2 ]; do shift; done\n'
            + 'exec {python} -IS {relay} {folder} "$1" root sh -c "$2"\n'.format(**words),
        }
        for name, text in scripts.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o700)
        self.inventory.write_text(config.INVENTORY.format(ssh=folder / "ssh", python="/usr/bin/python3"))
        argv = ["linux.uml", "mem=2G", "rootfstype=hostfs", "rw", f"init={folder}/init", "con=null", "con0=null,fd:1"]
        argv += [f"uml_dir={folder}", *(f"ubd{index}={disk}" for index, disk in enumerate(disks))]
        with (folder / "console").open("w") as console:
            streams = {"stdin": subprocess.DEVNULL, "stdout": console, "stderr": console}
            self._kernel = subprocess.Popen(
                argv, env={**os.environ, "TMPDIR": str(folder)}, start_new_session=True, **streams
            )
        wait_for("the guest", lambda: (folder / "ready").exists() or self._kernel.poll() is not None, 600)
        assert (folder / "ready").exists(), (folder / "console").read_text()[-3000:]
        self.run(_OWN_FILES, host="gpu2")
        for index, node in enumerate(config.NODES):
            self.run(f"mkdir -p /scratch; mknod /dev/{node}-disk b 98 {16 * index}", host=node)
        return self

    def mount(self, node, options):
        self.run(
            f"! mountpoint -q /scratch || umount /scratch; mount -o {options} /dev/{node}-disk /scratch", host=node
        )

    def argv(self, command, host=config.CONTROLLER, user="root"):
        return [sys.executable, "-IS", str(_RELAY), str(self.folder), host, user, *command]

    def down(self):
        """Its helper processes would keep the disks locked."""
        if hasattr(self, "_kernel"):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._kernel.pid, signal.SIGKILL)
            self._kernel.wait()
        for disk in self.folder.glob("*.img"):
            disk.unlink()
