"""A line now and then while a task runs. Ansible tells a callback nothing while it waits for a host."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable

from ..module_utils._model.errors import counted
from .folding import folded
from .terminal import WIDTH

_SECONDS = 20
_IDLE_BEATS = (1, 3, 7, 15)  # the only ones with a line while a run changes nothing, whose output must stay short


class Heartbeat:
    def __init__(self, show: Callable[[str], None], seconds: float = _SECONDS) -> None:
        self.has_work = False  # the run has something to change
        self._show, self._seconds = show, seconds
        self._began = time.monotonic()
        self._stopped = threading.Event()
        self._lock = threading.Lock()
        self._running: dict[str, str] = {}  # each host's task, the one that began first at the front
        self._done: Counter[str] = Counter()  # by task

    def start(self) -> None:
        threading.Thread(target=self._beat, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def host_starts(self, host: str, task: str) -> None:
        with self._lock:
            if not self._running and task not in self._done:
                self._done.clear()
            self._running[host] = task

    def host_ends(self, host: str) -> None:
        with self._lock:
            if host in self._running:
                self._done[self._running.pop(host)] += 1

    def _beat(self) -> None:
        beats = 0
        while not self._stopped.wait(self._seconds):
            beats += 1
            if (self.has_work or beats in _IDLE_BEATS) and (line := self._line()):
                self._show(line)

    def _line(self) -> str:
        with self._lock:
            if not self._running:
                return ""
            task = next(iter(self._running.values()))
            hosts = [host for host, its_task in self._running.items() if its_task == task]
            done = f"{counted(self._done[task], 'host')} done, " if self._done[task] else ""
        start = f"[{time.monotonic() - self._began:.0f} s] {task}: {done}waiting for "
        line = start + folded(hosts)
        return line if len(line) <= WIDTH else start + counted(len(hosts), "host")
