"""The dispatcher. slurm.conf names a launcher for each hook, and that runs a feature's part and the site's own."""

from __future__ import annotations

import glob
import importlib
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence

from .._model.host_paths import PACKAGE
from .host import Trouble, load, log

# Installed with the programs. For each hook's key in slurm.conf, it has the module and the function of a feature.
HANDLERS = f"{PACKAGE}/handlers.json"
_TAKE_GLOBS = ("Prolog", "Epilog")


class Call:
    """One call of a hook. `status` is that of the site's own hooks, once they have run."""

    def __init__(self, hook: str, launcher: int, site: Sequence[str], arguments: Sequence[str]) -> None:
        self.hook = hook
        self.launcher = launcher
        self.site = site
        self.arguments = list(arguments)
        self.status: int | None = None
        # Python is started without Slurm's environment, in which a job's library path could break it.
        with open(f"/proc/{launcher}/environ", "rb") as file:
            pairs = (os.fsdecode(pair).partition("=") for pair in file.read().split(b"\0") if pair)
        self.env = {name: value for name, __, value in pairs}

    def run_site(self, env: Mapping[str, str] | None = None, stdin: bytes | None = None) -> int:
        """As Slurm would: a glob runs in reverse order, and a failure stops the rest, but not on the controller."""
        if self.status is None:
            self.status = 0
            for path in self._site_programs():
                self.status = self._run(path, {**self.env, **(env or {})}, stdin) or self.status
                if self.status and self.hook != "PrologSlurmctld":
                    break
        return self.status

    def _site_programs(self) -> Iterator[str]:
        for pattern in self.site:
            matches = sorted(glob.glob(pattern), reverse=True) if self.hook in _TAKE_GLOBS else []
            yield from matches or [pattern]

    def _run(self, path: str, env: Mapping[str, str], stdin: bytes | None) -> int:
        try:
            code = subprocess.run([path, *self.arguments], env=env, input=stdin, check=False).returncode
        except OSError as error:
            log(f"{self.hook} {path} could not be run: {error.strerror}")
            return 127
        return code if code >= 0 else 128 - code


def main() -> int:
    hook, launcher, count, *rest = sys.argv[1:]
    call = Call(hook, int(launcher), rest[: int(count)], rest[int(count) :])
    if "SLURM_CONF" in call.env:
        os.environ["SLURM_CONF"] = call.env["SLURM_CONF"]
    try:
        module, __, function = (load(HANDLERS) or {})[hook].rpartition(".")
        getattr(importlib.import_module(f"{__package__}.{module}"), function)(call)
    except Exception as error:  # a fault here must not drain a node, or cost a job its mail
        reason = error if isinstance(error, Trouble) else f"{type(error).__name__}: {error}"
        log(f"{hook} of job {call.env.get('SLURM_JOB_ID')}: {reason}")
    return call.run_site()
