"""Keeping a run's lease on the first controller while Ansible is busy with the other hosts.

No task runs on the controller meanwhile, and a task on another host cannot reach it. So the task that took the lease
leaves a process behind, the keeper, which renews the lease through that task's connection until ansible-playbook ends.
The other tasks talk to the keeper through files in Ansible's own temporary folder.
"""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from ansible import constants

from ..module_utils._host.plan.visit import LEASE_SECONDS
from ..module_utils._model.errors import PolicyError

# Gets the seconds for which the lease is to hold. Gives whether it still was this run's, or None if no answer came.
Renew = Callable[[float], Optional[bool]]

_RENEW_SECONDS = 15
_FRESH_SECONDS = 3  # a write waits for a renewal, unless one was confirmed this recently
_PATIENCE_SECONDS = 300
_POLL_SECONDS = 0.05


class LeaseLost(PolicyError):
    """Another run may be at work, so this one must write nothing more."""


@dataclass(frozen=True)
class _Standing:
    """Times are those of the control node."""

    until: float = 0
    confirmed: float = 0
    is_lost: bool = False


class Lease:
    def __init__(self, token: str) -> None:
        self._folder = Path(constants.DEFAULT_LOCAL_TMP, f"slurm-policy-{token}")
        self._file = self._folder / "standing.json"

    def keep(self, renew: Renew) -> None:
        """Start the keeper, unless it runs."""
        if self._folder.exists():
            return
        self._folder.mkdir()
        self._write(_Standing())
        playbook = os.getppid()  # Ansible forks for each task
        if os.fork():
            return
        try:
            os.setsid()
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            self._renew_while_alive(renew, playbook)
        finally:
            try:
                self._write(_Standing(is_lost=True))
            finally:
                os._exit(0)

    def stop_keeping(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def secure(self, seconds: float) -> float:
        """Wait until the lease is sure to hold for so long. Gives the time until which it does."""
        patience = time.time() + _PATIENCE_SECONDS
        try:
            while not (standing := self._read()).is_lost:
                now = time.time()
                if now - standing.confirmed < _FRESH_SECONDS and standing.until - now >= seconds:
                    return standing.until
                if now > patience:
                    raise LeaseLost("The first controller does not answer, so this host was left as it is. Run again.")
                (self._folder / f"{round(seconds)}.wish").touch()
                time.sleep(_POLL_SECONDS)
        except FileNotFoundError:
            pass
        raise LeaseLost("Another run took over, so this host was left as it is. Run again.")

    def _renew_while_alive(self, renew: Renew, playbook: int) -> None:
        due, until, took = time.time() + _RENEW_SECONDS, 0.0, 0.0
        while self._folder.exists():
            os.kill(playbook, 0)  # raises once it has ended
            wishes, sent = list(self._folder.glob("*.wish")), time.time()
            if not wishes and sent < due:
                time.sleep(_POLL_SECONDS)
                continue
            # What a call in flight was promised is never taken back.
            seconds = max(until - sent, max([LEASE_SECONDS, *(2 * int(wish.stem) for wish in wishes)]) + 2 * took)
            is_held = renew(seconds)
            answered = time.time()
            if is_held is False:
                return
            if is_held:
                until = sent + seconds
                self._write(_Standing(until, answered))
            for wish in wishes:
                wish.unlink()
            due, took = answered + _RENEW_SECONDS, answered - sent

    def _read(self) -> _Standing:
        return _Standing(**json.loads(self._file.read_text()))

    def _write(self, standing: _Standing) -> None:
        staged = self._file.with_suffix(".new")
        staged.write_text(json.dumps(vars(standing)))
        staged.replace(self._file)
