"""What the sandbox needs from the machine that it runs on."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class SandboxError(Exception):
    """The sandbox cannot do what was asked. The message says what it needs."""


def require_root() -> None:
    if os.geteuid() != 0:
        raise SandboxError("the sandbox needs root, to make namespaces and mount an overlay. Run it with sudo.")


def require(needs: dict[str, str]) -> None:
    """Install what is missing. `needs` maps a program or a file to the Debian package that has it."""
    missing = sorted(
        {package for item, package in needs.items() if not (shutil.which(item, path=PATH) or _is_file(item))}
    )
    if not missing:
        return
    if not shutil.which("apt-get"):
        raise SandboxError(
            f"the sandbox needs {', '.join(missing)}, and there is no apt-get here. Install them with this "
            "machine's package manager. A root that already has Slurm in it (--root DIR) needs no mmdebstrap."
        )
    print(f"Installing {', '.join(missing)}", file=sys.stderr)
    apt = ["flock", "/run/slurm-sandbox-apt.lock", "apt-get"]  # several sandboxes may start at once
    check([*apt, "update", "-q"])
    check([*apt, "install", "-qy", "--no-install-recommends", *missing])


def _is_file(item: str) -> bool:
    return os.path.isabs(item) and os.path.exists(item)


def check(argv: list[str]) -> str:
    """Run a program of the host and return its output."""
    env = {**os.environ, "PATH": PATH, "DEBIAN_FRONTEND": "noninteractive"}
    done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SandboxError(f"{' '.join(argv[:4])} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def detach(argv: list[str], log: Path, cwd: Path | None = None) -> None:
    """Start a program of the host that outlives this one."""
    with log.open("w") as out:
        subprocess.run(
            ["setsid", "--fork", *argv],
            cwd=cwd,
            env={"PATH": PATH},
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
            check=True,
        )


def wait_for(what: str, reached: Callable[[], object], timeout: float = 90, pause: float = 0.1) -> None:
    """A long wait asks less often, since asking takes CPU time from what is awaited."""
    start = time.monotonic()
    while not reached():
        waited = time.monotonic() - start
        if waited > timeout:
            raise SandboxError(f"waited {timeout:.0f} s in vain for {what}")
        time.sleep(max(pause, min(waited / 20, 0.5)))
