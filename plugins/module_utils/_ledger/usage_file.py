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
    saved: int
    rows: Mapping[int, Row]

    @classmethod
    def parse(cls, content: bytes, path: str) -> UsageFile:
        """Refuses a file that it would not write back byte for byte."""
        try:
            parsed = cls._parse(content)
            if parsed.version not in _KNOWN_VERSIONS:
                raise ValueError(f"protocol version {parsed.version}")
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
        position, rows = _HEADER.size, {}

        def word() -> int:
            nonlocal position
            position += _WORD.size
            return int(_WORD.unpack_from(content, position - _WORD.size)[0])

        def text(pattern: re.Pattern[bytes]) -> bytes:
            nonlocal position
            length = word()
            found = content[position : position + length][:-1]
            if not pattern.fullmatch(found):
                raise ValueError(f"no number at byte {position}")
            position += length
            return found

        while position < len(content) and version in _KNOWN_VERSIONS:
            number = word()
            rows[number] = Row(text(_RAW), text(_TRES), word())
        return cls(version, saved, rows)

    def to_bytes(self) -> bytes:
        parts = [_HEADER.pack(self.version, self.saved)]
        for number, row in self.rows.items():
            texts = (
                _WORD.pack(len(text) + 1) + text + b"\0" if text else _WORD.pack(0) for text in (row.raw, row.tres)
            )
            parts += [_WORD.pack(number), *texts, _WORD.pack(row.wall)]
        return b"".join(parts)
