"""The short list, in a node's Comment, of jobs that used up their quota there. The MailProg reads it.

    Comment=the admin's own text [scratch-quota 17:0:17::1075:1024:1075:1700000000:12345]

An epilog cannot write to its finished job, and nodes that shared a field in the database would overwrite each other.
"""

from __future__ import annotations

import re
import time
import zlib
from typing import NamedTuple

from ...._programs.host import run
from ...._programs.queries import table

NO_TASK = -1  # it is written as nothing
_LIST = re.compile(r" ?\[scratch-quota((?: [\w:]+)*)\]")
_MOST_OVERRUNS = 40
_KEPT_SECONDS = 900
_TASKS_KEPT_SECONDS = 14 * 86400  # an array's mail comes after its last task
_TIMEOUT = 10


class Overrun(NamedTuple):
    """One run of a job that used up its quota on a node. The list has its fields in this order, with colons."""

    job: int
    restart: int  # how often the job had been requeued
    whole: int  # the id of its array or heterogeneous job, or else its own
    task: int  # its index in an array, or NO_TASK
    used: int  # in MB, as are the limits
    soft: int
    hard: int
    time: int  # of its epilog
    text: int  # the id of the mail's text

    @property
    def is_current(self) -> bool:
        kept_seconds = _KEPT_SECONDS if self.task == NO_TASK else _TASKS_KEPT_SECONDS
        return time.time() - self.time < kept_seconds

    def __str__(self) -> str:
        return ":".join("" if number < 0 else str(number) for number in self)


def text_id(text: str) -> str:
    """Nodes can have different texts, and the controller has them all."""
    return str(zlib.crc32(text.encode(errors="replace")))


def overruns_in(comment: str) -> list[Overrun]:
    """Those that are current. A word that is none is skipped."""
    overruns = []
    for word in " ".join(_LIST.findall(comment)).split():
        numbers = word.split(":")
        if len(numbers) == len(Overrun._fields) and "".join(numbers).isdecimal():
            overruns.append(Overrun._make(int(number or NO_TASK) for number in numbers))
    return [overrun for overrun in overruns if overrun.is_current]


def with_overrun(comment: str, overrun: Overrun | None) -> str:
    """An admin's own text stays. With None, the list goes."""
    own = _LIST.sub("", comment)
    if overrun is None:
        return own
    latest = [*overruns_in(comment), overrun][-_MOST_OVERRUNS:]
    ours = f"[scratch-quota {' '.join(map(str, latest))}]"
    return f"{own} {ours}" if own else ours


def publish(node: str, overrun: Overrun | None) -> None:
    """Add to a node's list, or with None remove the list. Only the node itself does so, under the lock `comment`."""
    rows = table("sinfo", ["Comment"], "--Node", f"--nodes={node}", timeout=_TIMEOUT)
    old = rows[0]["Comment"] if rows and rows[0]["Comment"] != "(null)" else ""
    new = with_overrun(old, overrun)
    if new != old:
        run(["scontrol", "update", f"NodeName={node}", f"Comment={new}"], _TIMEOUT)
