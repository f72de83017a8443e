"""Stopping and starting this host's slurmctld."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator

from .._model.errors import PolicyError, SlurmError
from .._model.settings import Settings
from .runner import Command, Runner, shortened

USUAL_PID_FILE = "/var/run/slurmctld.pid"
_POLL_SECONDS = 0.02


def _alive(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            name, __, rest = file.read().partition(b"(")[2].rpartition(b") ")
    except OSError:
        return False
    return name.startswith(b"slurmctld") and not rest.startswith(b"Z")


def _within(timeout: float, reached: Callable[[], object]) -> bool:
    deadline = time.monotonic() + timeout
    while not reached():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def controllers_up(runner: Runner) -> list[str]:
    return re.findall(r" at (\S+) is UP", runner.attempt(Command(["scontrol", "ping"])).stdout)


class Daemon:
    def __init__(self, runner: Runner, settings: Settings, pid_file: str) -> None:
        self._runner = runner
        self._pid_file = pid_file
        self._timeout = settings.restart_timeout
        self._commands = {"stop": settings.stop_command, "start": settings.start_command}

    @property
    def pid(self) -> int:
        """Of the running slurmctld, or 0."""
        try:
            with open(self._pid_file, "rb") as file:
                pid = int(file.read())
        except (OSError, ValueError):
            return 0
        return pid if _alive(pid) else 0

    def check(self) -> None:
        if not self.pid:
            raise SlurmError(f"By {self._pid_file}, slurmctld does not run on this host. Make it the one in control.")
        if not all(self._commands.values()) and not os.path.isdir("/run/systemd/system"):
            raise SlurmError("This host does not run systemd. Set stop_command and start_command.")

    def _run(self, verb: str) -> None:
        command = self._commands[verb] or f"systemctl {verb} slurmctld"
        # A daemon may keep the command's output open, so that is a file and not a pipe.
        with tempfile.TemporaryFile() as output:
            try:
                code = subprocess.call(
                    ["/bin/sh", "-c", command],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd="/",
                    timeout=self._timeout,
                    start_new_session=True,
                )
            except subprocess.TimeoutExpired:
                raise SlurmError(f"`{command}` did not end within {self._timeout} s.") from None
            output.seek(0)
            if code:
                raise SlurmError(
                    f"`{command}` exited with {code}: {shortened(output.read().decode(errors='replace').strip())}"
                )

    def stop(self) -> None:
        """Return once the process has ended, and so has saved its state."""
        pid = self.pid
        self._run("stop")
        if not _within(self._timeout, lambda: not _alive(pid)):
            raise SlurmError(
                f"slurmctld still runs {self._timeout} s after the command to stop it. Check stop_command."
            )

    def start(self) -> None:
        if not self.pid:
            self._run("start")
        if not _within(self._timeout, lambda: self.pid and controllers_up(self._runner)):
            raise SlurmError(f"slurmctld does not answer {self._timeout} s after the command to start it.")

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """A watchdog process, which shares the lock, stops slurmctld and starts it, even if this one is killed."""
        (held, holding), (answers, answer) = os.pipe(), os.pipe()
        watchdog = os.fork()
        if not watchdog:
            os.close(holding)
            self._watch(held, answer)
        os.close(held)
        os.close(answer)
        with open(answers, "rb") as file:
            try:
                trouble = json.loads(file.readline() or '"The process that stops slurmctld has died."')
                if trouble:
                    raise SlurmError(trouble)
                yield
            finally:
                os.close(holding)
                last = file.readline()
                os.waitpid(watchdog, 0)
                trouble = json.loads(last) if last else _trouble(self.start)
                if trouble:
                    raise SlurmError(f"slurmctld is DOWN. Start it by hand, and then run again. {trouble}")

    def _watch(self, held: int, answer: int) -> None:
        def report(action: Callable[[], None]) -> None:
            with contextlib.suppress(BrokenPipeError):
                os.write(answer, json.dumps(_trouble(action)).encode() + b"\n")

        try:
            os.setsid()
            signal.signal(signal.SIGPIPE, signal.SIG_IGN)
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            report(self.stop)
            os.read(held, 1)  # returns when the run closes its end, or dies
            report(self.start)
        finally:
            os._exit(0)


def _trouble(action: Callable[[], None]) -> str:
    try:
        action()
    except (PolicyError, OSError) as error:
        return str(error)
    return ""
