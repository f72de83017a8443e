"""A command that a plan lists, and a run sends."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from .serial import serializable


@serializable
class Command(NamedTuple):
    argv: Sequence[str]
    stdin: str = ""
    # Complaints that may only mean that slurmctld has not heard of something yet. It is sent again for a while.
    early: Sequence[str] = ()

    def __str__(self) -> str:
        """The command as a shell would take it."""
        return shlex.join(self.argv) + (f" <<'END'\n{self.stdin}END" if self.stdin else "")
