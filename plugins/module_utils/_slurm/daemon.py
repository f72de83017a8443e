"""Stopping and starting this host's slurmctld."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import NoReturn

from .._model.command import Command
from .._model.errors import PolicyError, SlurmError
from .._model.settings import Settings
from . import processes
from .runner import Runner, shortened
from .waiting import attempts

_POLL_SECONDS = 0.02


def controllers_up(runner: Runner, primary_only: bool = False) -> list[str]:
    found = re.findall(r"\((\w+)\) at (\S+) is UP", runner.attempt(Command(["scontrol", "ping"])).stdout)
    return [host for role, host in found if role == "primary" or not primary_only]


class Daemon:
    def __init__(self, runner: Runner, settings: Settings, config: Mapping[str, str]) -> None:
        self._runner = runner
        self._config = config
        self._prefix = settings.prefix
        self._timeout = settings.restart_timeout
        self._commands = {"stop": settings.stop_command, "start": settings.start_command}

    @property
    def pid(self) -> int:
        """Of the running slurmctld, or 0."""
        return processes.slurmctld(self._config)

    def check(self) -> None:
        if not self.pid:
            answering = controllers_up(self._runner)
            raise SlurmError(
                "slurmctld does not run on this host, going by SlurmctldPidFile and by what systemd has started"
                f"{f', and {answering[0]} is in control' if answering else ''}. Make this host the one in control. "
                "Until then, --tags policy applies the policy without the ledger."
            )
        if not all(self._commands.values()) and not processes.has_systemd():
            raise SlurmError(
                f"This host does not run systemd. Set {self._prefix}stop_command and {self._prefix}start_command."
            )

    def _comes_true(self, condition: Callable[[], object]) -> bool:
        return any(condition() for __ in attempts(self._timeout, _POLL_SECONDS))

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
        if not self._comes_true(lambda: not processes.started(pid, "slurmctld")):
            raise SlurmError(
                f"slurmctld still runs {self._timeout} s after it was told to stop. Check {self._prefix}stop_command."
            )

    def start(self, has_failed: Callable[[], bool] = lambda: False) -> None:
        """`has_failed` can end the wait early."""
        if not self.pid:
            self._run("start")
        if not self._comes_true(lambda: has_failed() or (self.pid and controllers_up(self._runner))):
            raise SlurmError(f"slurmctld does not answer {self._timeout} s after the command to start it.")
        if has_failed():
            raise SlurmError("It stopped as it started.")

    def restart(self) -> None:
        self.check()
        with self.stopped():
            pass

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """A watchdog process, which shares the lock, stops slurmctld and starts it, even if this one is killed.

        Two pipes join them. Nothing is sent through the lifeline: its end tells the watchdog to start slurmctld.
        Through the other, the watchdog reports how the stop went, and then how the start went.
        """
        lifeline_reader, lifeline_writer = os.pipe()
        report_reader, report_writer = os.pipe()
        watchdog = os.fork()
        if not watchdog:
            os.close(lifeline_writer)
            self._be_watchdog(lifeline_reader, report_writer)
        os.close(lifeline_reader)
        os.close(report_writer)
        with open(report_reader, "rb") as reports:
            try:
                stop_report = reports.readline()
                trouble = json.loads(stop_report) if stop_report else "The process that stops slurmctld has died."
                if trouble:
                    raise SlurmError(trouble)
                yield
            finally:
                os.close(lifeline_writer)
                start_report = reports.readline()
                os.waitpid(watchdog, 0)
                # If the watchdog has died, it falls to this process to start slurmctld.
                trouble = json.loads(start_report) if start_report else _trouble(self.start)
                if trouble:
                    raise SlurmError(f"slurmctld is DOWN. Start it by hand, and then run again. {trouble}")

    def _be_watchdog(self, lifeline: int, reports: int) -> NoReturn:
        def do_and_report(action: Callable[[], None]) -> None:
            with contextlib.suppress(BrokenPipeError):
                os.write(reports, json.dumps(_trouble(action)).encode() + b"\n")

        try:
            os.setsid()
            signal.signal(signal.SIGPIPE, signal.SIG_IGN)
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            do_and_report(self.stop)
            os.read(lifeline, 1)  # returns when the run closes its end, or dies
            do_and_report(self.start)
        finally:
            os._exit(0)


def _trouble(action: Callable[[], None]) -> str:
    """Run an action. Returns why it failed, or nothing."""
    try:
        action()
    except (PolicyError, OSError) as error:
        return str(error)
    return ""
