"""What the balancer must know after a restart, and Slurm cannot tell it. The file lies beside the lock."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import NamedTuple

from ...._model.host_paths import dumps
from ...._programs.host import Trouble, load
from .model import Wait
from .postpone import Postponements


class Memory(NamedTuple):
    """Without it, postponements run out within minutes, and waits count from now."""

    postponed: frozenset[tuple[str, int]] = frozenset()  # a job or array, and a begin time that the balancer gave it
    waits: Mapping[str, Wait] = {}

    def after(self, changes: Postponements, waits: Mapping[str, Wait], now: int) -> Memory:
        current = {(submission, until) for submission, until in self.postponed if until >= now}
        new = {(job.submission, changes.until) for job in changes.postpone}
        return Memory(frozenset(current | new), waits)


def _path(lock: str) -> str:
    return os.path.join(os.path.dirname(lock), "balancer.json")


def recall(lock: str) -> Memory:
    try:
        data = load(_path(lock)) or {"postponed": [], "waits": {}}
        waits = {job: Wait(since, passed, tuple(nodes)) for job, (since, passed, nodes) in data["waits"].items()}
        return Memory(frozenset((submission, until) for submission, until in data["postponed"]), waits)
    except (Trouble, OSError, AttributeError, KeyError, TypeError, ValueError):
        return Memory()  # protection must not depend on this file


def remember(lock: str, memory: Memory) -> None:
    path = _path(lock)
    try:
        with open(f"{path}.new", "w", encoding="utf-8") as file:
            file.write(dumps({"postponed": sorted(memory.postponed), "waits": memory.waits}))
        os.replace(f"{path}.new", path)
    except OSError as error:
        raise Trouble(f"{path} cannot be written ({error.strerror}), so no job is postponed or overdue.") from None


def forget(lock: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(_path(lock))
