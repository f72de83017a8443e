"""What the installed programs share: their files, their log and their commands."""

from __future__ import annotations

import fcntl
import json
import os
import subprocess
import sys
import syslog
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

from .._model.host_paths import FORMAT


class Trouble(Exception):
    """Something that the program expects can go wrong."""


class NewerFormat(Trouble):
    """A later release wrote the file."""


def say(line: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    stream.write(f"{line}\n")
    stream.flush()


def log(message: str) -> None:
    """Slurm drops most of what its hooks print, so this goes to syslog too."""
    syslog.openlog("slurm-policy", 0, syslog.LOG_DAEMON)
    syslog.syslog(syslog.LOG_WARNING, message.encode(errors="backslashreplace").decode())
    say(f"slurm-policy: {message}", sys.stderr)


def load(path: str) -> dict[str, Any] | None:
    """A versioned file, or None if it does not exist."""
    try:
        with open(path, "rb") as file:
            data: dict[str, Any] = json.load(file)
        if data.pop("format") > FORMAT:
            raise NewerFormat(f"{path} is from a newer hpc_policy.slurm. Run that version again.")
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Trouble(f"{path} is damaged ({error}).") from None
    return data


def make_folder(path: str) -> None:
    """One that everybody may read, whatever the umask."""
    if not os.path.isdir(path):
        make_folder(os.path.dirname(path))
        os.makedirs(path, exist_ok=True)
        os.chmod(path, 0o755)


def lock(path: str, flags: int = 0) -> int:
    """A descriptor that holds the lock until it is closed. Nobody else may open the file, so no user can hold it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def try_lock(path: str) -> int | None:
    """None if another process holds the lock."""
    try:
        return lock(path, fcntl.LOCK_NB)
    except BlockingIOError:
        return None


def run(argv: Sequence[str], timeout: float = 20, env: Mapping[str, str] | None = None) -> str:
    """A command's output. Slurm's commands print times as seconds since 1970, unless `env` has another format."""
    done = _completed(argv, timeout, env or {}, stdin="")
    if done.returncode:
        raise Trouble(f"{argv[0]} exited with {done.returncode}: {os.fsdecode(done.stderr or done.stdout).strip()}")
    return os.fsdecode(done.stdout)


def complaints_of(argv: Sequence[str], stdin: str, timeout: float) -> str:
    """What a command writes to stderr when it is given this input, whatever its exit status."""
    return os.fsdecode(_completed(argv, timeout, {}, stdin).stderr).strip()


def _completed(
    argv: Sequence[str], timeout: float, env: Mapping[str, str], stdin: str
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            argv,
            input=stdin.encode(),
            capture_output=True,
            timeout=timeout,
            env={**os.environ, "SLURM_TIME_FORMAT": "%s", **env},
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Trouble(f"{argv[0]} could not be run: {error}") from None
