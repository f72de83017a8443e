"""The Python and the PATH with which the launchers start the installed programs on this host."""

from __future__ import annotations

import os
import shlex
import sys

from .._model.errors import PolicyError
from .._model.host import Interpreter
from .._model.host_paths import SYSTEM_PATH
from .._slurm.runner import Runner


def interpreter(runner: Runner) -> Interpreter:
    return Interpreter(_python(), path_of_programs(runner))


def path_of_programs(runner: Runner) -> str:
    own = runner.folder_of("scontrol")
    folders = [own, *SYSTEM_PATH] if own and own not in SYSTEM_PATH else SYSTEM_PATH
    return ":".join(folders)


def _python() -> str:
    """Hooks also run as SlurmUser and as each job's owner, who may have no access to Ansible's own environment."""
    real = os.path.realpath(sys.executable)
    in_virtual_environment = sys.prefix != sys.base_prefix
    candidates = [real] if in_virtual_environment else [sys.executable, real]
    for path in candidates:
        if _everybody_can_run(path) and _everybody_can_run(real) and shlex.quote(path) == path:
            return path
    raise PolicyError(
        f"Not every user can run {sys.executable}. Set ansible_python_interpreter to the system's Python."
    )


def _everybody_can_run(path: str) -> bool:
    """Also whether they can enter each folder above it."""
    if not os.stat(path).st_mode & 0o001:
        return False
    folder = os.path.dirname(path)
    return folder == path or _everybody_can_run(folder)
