"""A value as one word. Ansible passes that on to each host without walking through it, and finds no template in it."""

from __future__ import annotations

import base64
import zlib
from typing import TypeVar

from . import serial

_Value = TypeVar("_Value")


def packed(value: object) -> str:
    return packed_text(serial.dumps(value))


def packed_text(dumped: str) -> str:
    return base64.b64encode(zlib.compress(dumped.encode())).decode()


def unpacked(word: str, expected: type[_Value]) -> _Value:
    return serial.loads(unpacked_text(word), expected)


def unpacked_text(word: str) -> str:
    return zlib.decompress(base64.b64decode(word)).decode()
