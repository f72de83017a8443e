"""What planning knows of the files and services of one host."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .questions import Answers, Question
from .serial import serializable


@serializable
class File(NamedTuple):
    text: str
    mode: int
    withheld_checksum: int | None = None  # in a captured view, which has only a stand-in for a text of the site's own

    @property
    def checksum(self) -> int:
        if self.withheld_checksum is not None:
            return self.withheld_checksum
        return zlib.crc32(self.text.encode(errors="surrogateescape"))


@serializable
class Programs(NamedTuple):
    """The installed programs of all features. They come and go as one."""

    installed: str  # a digest; empty if the host has none of their files
    shipped: str  # the digest of this release's
    differ: bool  # their source is not this release's


@serializable
class Interpreter(NamedTuple):
    """How a launcher starts a program on this host."""

    python: str
    path: str  # for PATH


# These are asked with a path.
FILE: Question[File | None] = Question("file")
EXISTS: Question[bool] = Question("path exists")
FOLDER: Question[Sequence[str] | None] = Question("folder")  # the names in it
CAN_READ: Question[bool] = Question("can read")  # with a uid too

PROGRAMS: Question[Programs] = Question("programs")
SETTINGS_FILES: Question[frozenset[str]] = Question("settings files")  # the programs stay while there is any
INTERPRETER: Question[Interpreter] = Question("interpreter")
HAS_SYSTEMD: Question[bool] = Question("systemd")
SERVICE_IS_DOWN: Question[bool] = Question("service is down")  # with a unit's name; stopped or disabled


@dataclass(frozen=True)
class Host:
    answers: Answers

    def file(self, path: str) -> File | None:
        return self.answers.ask(FILE, path)

    def text(self, path: str) -> str | None:
        file = self.file(path)
        return file.text if file else None

    def exists(self, path: str) -> bool:
        return self.answers.ask(EXISTS, path)

    def folder(self, path: str) -> Sequence[str] | None:
        return self.answers.ask(FOLDER, path)

    def can_read(self, path: str, uid: int) -> bool:
        return self.answers.ask(CAN_READ, path, uid)

    def service_is_down(self, unit: str) -> bool:
        return self.answers.ask(SERVICE_IS_DOWN, unit)

    @property
    def programs(self) -> Programs:
        return self.answers.ask(PROGRAMS)

    @property
    def settings_files(self) -> frozenset[str]:
        return self.answers.ask(SETTINGS_FILES)

    @property
    def interpreter(self) -> Interpreter:
        return self.answers.ask(INTERPRETER)

    @property
    def has_systemd(self) -> bool:
        return self.answers.ask(HAS_SYSTEMD)
