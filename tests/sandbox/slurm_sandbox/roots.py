"""Root file systems with Slurm in them: built from Debian's packages once, then cached."""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

from .config import FURNISH
from .host import PATH, SandboxError, check, require

NEWEST = "newest"
SUITES = {"22.05": "bookworm", "24.11": "trixie", NEWEST: "testing"}
VERSIONS = tuple(SUITES)
STABLE = tuple(version for version in VERSIONS if version != NEWEST)
PACKAGES = (
    "slurmctld,slurmd,slurmdbd,slurm-client,munge,mariadb-server,python3,procps,mount,sudo,xfsprogs,openssh-server,"
    "systemd"
)
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
PROGRAMS = ("slurmctld", "slurmd", "slurmdbd", "sacctmgr", "munged", "mariadbd", "mariadb", "python3", "useradd")
_APT_SETTINGS = ("Acquire::http::Proxy", "Acquire::https::Proxy", "Acquire::Check-Valid-Until", "Acquire::Check-Date")


def cached_root(version: str) -> Path:
    """The root for a Slurm version, built if the cache lacks it. The newest is built anew each month."""
    if version not in SUITES:
        raise SandboxError(f"no root is known for Slurm {version}. Choose {' or '.join(SUITES)}, or use --root DIR.")
    month = time.strftime("-%Y-%m") if version == NEWEST else ""
    return cached(f"{SUITES[version]}{month}", PACKAGES + FURNISH, lambda root: _build(SUITES[version], root))


def cached(name: str, recipe: str, build: Callable[[Path], None]) -> Path:
    """A folder of the cache. `build` makes it if it is missing, or if `recipe` has changed."""
    cache = Path(os.environ.get("SLURM_SANDBOX_CACHE", "/var/cache/slurm-sandbox"))
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = cache / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    with open(f"{folder}.lock", "w", encoding="utf-8") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"Building {folder} from Debian's packages (once; about a minute)", file=sys.stderr)
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            build(partial)
            partial.rename(folder)
    return folder


def release_of(root: Path) -> str:
    """The Slurm in a cached root, such as 26.05.5."""
    package = check(["dpkg-query", f"--admindir={root}/var/lib/dpkg", "--showformat=${Version}", "--show", "slurmctld"])
    return re.split(r"[-+~]", package.rpartition(":")[2])[0]


def check_root(root: Path) -> None:
    missing = [
        program
        for program in PROGRAMS
        if not any(os.path.lexists(f"{root}{folder}/{program}") for folder in PATH.split(":"))
    ]
    if missing:
        raise SandboxError(f"{root} lacks {', '.join(missing)}. Install them in that root, under /usr or /usr/local.")


def _build(suite: str, root: Path) -> None:
    furnish = f'--customize-hook=chroot "$1" sh -c {shlex.quote(FURNISH)}'
    bootstrap(suite, root, "--variant=apt", f"--include={PACKAGES}", furnish)


def bootstrap(suite: str, root: Path, *options: str) -> None:
    """Runs mmdebstrap with the mirror and the proxy of the host's apt."""
    require({"mmdebstrap": "mmdebstrap", "apt-get": "apt", KEYRING: "debian-archive-keyring"})
    settings = [line for line in check(["apt-config", "dump"]).splitlines() if line.split(" ")[0] in _APT_SETTINGS]
    # The private mount namespace keeps an interrupted build from leaving /dev and /proc mounted in the cache.
    check(
        [
            *("unshare", "--mount", "mmdebstrap", "--mode=root", f"--keyring={KEYRING}", *options),
            *(f"--aptopt={setting}" for setting in settings),
            *(suite, str(root), *_mirror()),
        ]
    )


def _mirror() -> list[str]:
    """The Debian mirror of the host's apt. Without one, mmdebstrap uses its default."""
    return check(["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]).split()[:1]
