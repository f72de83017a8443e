"""The guest's kernel: Debian's, with an initramfs that mounts the guest's root and its folder from this machine."""

from __future__ import annotations

import lzma
import shutil
from pathlib import Path

from .host import check, require
from .roots import bootstrap, cached

_SUITE = "trixie"
_PACKAGES = "linux-image-amd64,busybox-static"
_MODULES = ("virtio_pci", "virtio_blk", "9pnet_virtio", "9p", "overlay", "xfs")
SHARED = "/run/shared"  # the sandbox's folder, as the guest sees it

# The root does not change, so the guest may cache it.
_INIT = f"""\
#!/busybox sh
set -e
/busybox mkdir -p /bin /root
/busybox --install -s /bin
for module in /modules/*; do insmod "$module" || :; done  # one is for a processor that QEMU is not
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 root /root
mount -t devtmpfs dev /root/dev
mount -t proc proc /root/proc
mount -t sysfs sysfs /root/sys
mount -t tmpfs run /root/run
mkdir /root{SHARED}
mount -t 9p -o trans=virtio,msize=512000 shared /root{SHARED}
exec switch_root /root /bin/sh {SHARED}/init
"""


def cached_kernel() -> Path:
    """A folder with the files `kernel` and `initramfs`."""
    return cached("kernel", f"{_SUITE}{_PACKAGES}{_MODULES}{_INIT}", _build)


def _build(folder: Path) -> None:
    require({"modprobe": "kmod", "cpio": "cpio"})
    packages, tree = folder / "packages", folder / "tree"
    (tree / "modules").mkdir(parents=True)
    bootstrap(_SUITE, packages, "--variant=extract", "--architectures=amd64", f"--include={_PACKAGES}")
    (kernel,) = packages.glob("boot/vmlinuz-*")
    for place, module in enumerate(_in_loading_order(packages / "usr", kernel.name.removeprefix("vmlinuz-"))):
        (tree / f"modules/{place:02}-{module.stem}").write_bytes(lzma.decompress(module.read_bytes()))
    shutil.copy(packages / "usr/bin/busybox", tree)
    (tree / "init").write_text(_INIT)
    (tree / "init").chmod(0o755)
    check(["sh", "-c", 'cd "$1" && find . | cpio -o -H newc >../initramfs', "pack", str(tree)])
    shutil.copy(kernel, folder / "kernel")
    shutil.rmtree(packages)
    shutil.rmtree(tree)


def _in_loading_order(base: Path, release: str) -> list[Path]:
    check(["depmod", "-b", str(base), release])
    lines = check(["modprobe", "-C", "/dev/null", "-d", str(base), "-S", release, "--show-depends", "-a", *_MODULES])
    files = (line.removeprefix("insmod ").strip() for line in lines.splitlines() if line.startswith("insmod "))
    return [Path(file) for file in dict.fromkeys(files)]
