"""Stopping and starting this host's slurmctld."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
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
            name, _, rest = file.read().partition(b"(")[2].rpartition(b") ")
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
        if not all(self._commands.values()) and not shutil.which("systemctl"):
            raise SlurmError("This host has no systemctl. Set stop_command and start_command.")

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
        """Stop slurmctld. A watchdog process, which shares the lock, starts it again even if this one is killed."""
        pid = self.pid
        (orders, order), (answers, answer) = os.pipe(), os.pipe()
        watchdog = os.fork()
        if not watchdog:
            os.close(order)
            self._watch(pid, orders, answer)
        os.close(orders)
        os.close(answer)
        try:
            self.stop()
            yield
        finally:
            with contextlib.suppress(OSError):
                os.write(order, b"start")
            os.close(order)
            with open(answers, "rb") as file:
                trouble = file.read().decode(errors="replace")
            _, status = os.waitpid(watchdog, 0)
            try:
                if trouble:
                    raise SlurmError(trouble)
                if status:
                    self.start()
            except SlurmError as error:
                raise SlurmError(f"slurmctld is DOWN. Start it by hand, and then run again. {error}") from None

    def _watch(self, pid: int, orders: int, answer: int) -> None:
        status = 1
        try:
            os.setsid()
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            if not os.read(orders, 16):
                _within(
                    self._timeout, lambda: not _alive(pid)
                )  # the run was killed, perhaps while slurmctld was stopping
            try:
                self.start()
            except PolicyError as error:
                os.write(answer, str(error).encode())
            status = 0
        finally:
            os._exit(status)
