"""The short list, in a node's Comment, of jobs that used up their quota there.

An epilog cannot write to its finished job, and nodes that shared a field in the database would overwrite each other.
"""

from __future__ import annotations

import re
import time
import zlib
from typing import NamedTuple

from ...._programs.host import run
from ...._programs.queries import table

_LIST = re.compile(r" ?\[scratch-quota((?: [\w:]+)*)\]")
_MOST_NOTES = 40
_KEPT_SECONDS = 900
_TASKS_KEPT_SECONDS = 14 * 86400  # an array's mail comes after its last task
_TIMEOUT = 10


class Note(NamedTuple):
    job: int
    restart: int
    whole: int
    task: int  # -1 outside an array
    used: int  # in MB, as are the limits
    soft: int
    hard: int
    time: int
    text: int

    @property
    def is_current(self) -> bool:
        return time.time() - self.time < (_KEPT_SECONDS if self.task < 0 else _TASKS_KEPT_SECONDS)

    def __str__(self) -> str:
        return ":".join("" if number < 0 else str(number) for number in self)


def text_id(text: str) -> str:
    """Nodes can have different texts, and the controller has them all."""
    return str(zlib.crc32(text.encode(errors="replace")))


def notes_in(comment: str) -> list[Note]:
    words = (word.split(":") for found in _LIST.findall(comment) for word in found.split())
    whole = (word for word in words if len(word) == len(Note._fields) and "".join(word).isdecimal())
    return [note for note in (Note(*(int(part or -1) for part in word)) for word in whole) if note.is_current]


def with_note(comment: str, note: Note | None) -> str:
    """An admin's own text stays. Without a note, the list goes."""
    own = _LIST.sub("", comment)
    if note is None:
        return own
    return f"{own}{' ' if own else ''}[scratch-quota {' '.join(map(str, [*notes_in(comment), note][-_MOST_NOTES:]))}]"


def publish(node: str, note: Note | None) -> None:
    """Only the node itself writes its list, and under its lock."""
    rows = table("sinfo", ["Comment"], "--Node", f"--nodes={node}", timeout=_TIMEOUT)
    old = rows[0]["Comment"] if rows and rows[0]["Comment"] != "(null)" else ""
    if with_note(old, note) != old:
        run(["scontrol", "update", f"NodeName={node}", f"Comment={with_note(old, note)}"], _TIMEOUT)
