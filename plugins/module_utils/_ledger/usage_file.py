"""assoc_usage and qos_usage in StateSaveLocation. They are slurmctld's own, and no interface that Slurm offers.

Big-endian: a 16-bit protocol version and a 64-bit time. Then for each association or QOS: a 32-bit id, the raw usage
as a decimal string, the TRES usage as the string "id=seconds,...", and 32 bits of wall seconds. A string is a 32-bit
length that counts its closing NUL, or a length of 0 for none.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .._model.errors import SlurmError

# The protocol versions of Slurm 22.05 to 26.05.
_KNOWN_VERSIONS = range(38 << 8, (45 << 8) + 1, 1 << 8)
_HEADER = struct.Struct(">HQ")
_WORD = struct.Struct(">I")
_NUMBER = rb"-?[0-9]+\.[0-9]+"
_RAW = re.compile(_NUMBER)
_TRES = re.compile(rb"(?:[0-9]+=%s(?:,[0-9]+=%s)*)?" % (_NUMBER, _NUMBER))


class Row(NamedTuple):
    """The numbers stay text, so that a row which does not change keeps every digit."""

    raw: bytes = b"0.000000"
    tres: bytes = b""
    wall: int = 0

    @property
    def tres_seconds(self) -> dict[int, float]:
        return {int(number): float(value) for number, value in re.findall(rb"([0-9]+)=([^,]+)", self.tres)}

    @classmethod
    def of(cls, raw: float, tres_seconds: Mapping[int, float], wall: float) -> Row:
        tres = ",".join(f"{number}={value:f}" for number, value in sorted(tres_seconds.items()) if value)
        return cls(f"{raw:f}".encode(), tres.encode(), min(round(wall), 2**32 - 1))


@dataclass(frozen=True)
class UsageFile:
    version: int
    saved: int  # when slurmctld wrote it
    rows: Mapping[int, Row]  # by the id of the association or the QOS

    @classmethod
    def parse(cls, content: bytes, path: str) -> UsageFile:
        """Refuses a file that it would not write back byte for byte."""
        try:
            parsed = cls._parse(content)
            if parsed.to_bytes() != content:
                raise ValueError("it would not be written back as it is")
        except (struct.error, ValueError) as error:
            raise SlurmError(
                f"{path} has a layout that this collection does not know ({error}), so it is not edited. "
                "Upgrade the collection, or use method limit."
            ) from None
        return parsed

    @classmethod
    def _parse(cls, content: bytes) -> UsageFile:
        version, saved = _HEADER.unpack_from(content)
        if version not in _KNOWN_VERSIONS:
            raise ValueError(f"protocol version {version}")
        reader, rows = _Reader(content, _HEADER.size), {}
        while reader.position < len(content):
            number = reader.word()
            rows[number] = Row(reader.string(_RAW), reader.string(_TRES), reader.word())
        return cls(version, saved, rows)

    def to_bytes(self) -> bytes:
        parts = [_HEADER.pack(self.version, self.saved)]
        for number, row in self.rows.items():
            parts += [_WORD.pack(number), _packed(row.raw), _packed(row.tres), _WORD.pack(row.wall)]
        return b"".join(parts)


@dataclass
class _Reader:
    content: bytes
    position: int

    def word(self) -> int:
        (word,) = _WORD.unpack_from(self.content, self.position)
        self.position += _WORD.size
        return int(word)

    def string(self, pattern: re.Pattern[bytes]) -> bytes:
        length = self.word()
        with_nul = self.content[self.position : self.position + length]
        if not pattern.fullmatch(with_nul[:-1]):
            raise ValueError(f"no number at byte {self.position}")
        self.position += length
        return with_nul[:-1]


def _packed(string: bytes) -> bytes:
    if not string:
        return _WORD.pack(0)
    return _WORD.pack(len(string) + 1) + string + b"\0"
