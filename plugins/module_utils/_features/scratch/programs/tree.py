"""Walking, as root, a tree that a user made and may still be changing. No link is followed, and no mount entered."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Iterator
from typing import NamedTuple

_OPEN = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW | os.O_NONBLOCK


class Entry(NamedTuple):
    parent: int  # a descriptor
    name: str
    status: os.stat_result


def _mount_id(descriptor: int) -> bytes:
    """Unlike the device's number, it tells a bind mount too."""
    with open(f"/proc/self/fdinfo/{descriptor}", "rb") as file:
        return file.read().partition(b"mnt_id:")[2].split()[0]


def _enter(parent: int, name: str, mount: bytes) -> int | None:
    try:
        handle = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    except OSError:
        return None
    try:
        return os.open(".", _OPEN, dir_fd=handle) if _mount_id(handle) == mount else None
    finally:
        os.close(handle)


def walk(directory: str, deadline: float) -> Iterator[Entry]:
    """All that is in a directory and then itself, children first. Any depth takes two descriptors."""
    above, top = os.path.split(directory)
    current = os.open(above, _OPEN)
    try:
        mount, names = _mount_id(current), [top]
        stack: list[tuple[list[str], str, os.stat_result, os.stat_result]] = []
        while (names or stack) and time.monotonic() < deadline:
            if not names:
                names, name, status, expected = stack.pop()
                child, current = current, os.open("..", _OPEN, dir_fd=current)
                os.close(child)
                if not os.path.samestat(os.fstat(current), expected):
                    return  # it was moved, so what is above it now is somebody else's
                yield Entry(current, name, status)
                continue
            name = names.pop()
            try:
                status = os.lstat(name, dir_fd=current)
            except OSError:
                continue
            if not stat.S_ISDIR(status.st_mode):
                yield Entry(current, name, status)
            elif (below := _enter(current, name, mount)) is not None:
                stack.append((names, name, status, os.fstat(current)))
                os.close(current)
                current, names = below, os.listdir(below)
    finally:
        os.close(current)


def written(directory: str, seconds: float) -> int:
    """The KB that files really hold. The quota also counts what XFS has set aside for files that are open."""
    sizes = {
        entry.status.st_ino: min(entry.status.st_blocks * 512, entry.status.st_size)
        for entry in walk(directory, time.monotonic() + seconds)
    }
    return sum(sizes.values()) // 1024


def remove(directory: str, seconds: float) -> int:
    """Remove what can be removed in this time, and give its size in KB."""
    blocks = 0
    for parent, name, status in walk(directory, time.monotonic() + seconds):
        with contextlib.suppress(OSError):
            (os.rmdir if stat.S_ISDIR(status.st_mode) else os.unlink)(name, dir_fd=parent)
            blocks += status.st_blocks if status.st_nlink == 1 else 0
    return blocks // 2
