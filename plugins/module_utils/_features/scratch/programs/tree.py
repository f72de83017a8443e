"""Walking, as root, a tree that a user made and may still be changing. No link is followed, and no mount entered."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Iterator
from typing import NamedTuple

_OPEN = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW | os.O_NONBLOCK
_BLOCK_BYTES = 512  # the unit of st_blocks


class Entry(NamedTuple):
    parent: int  # a descriptor
    name: str
    status: os.stat_result


class _Level(NamedTuple):
    """A directory that the walk has entered, and how to go on once it is back in the parent."""

    name: str
    status: os.stat_result
    parent_status: os.stat_result
    siblings_left: list[str]


def _mount_id(descriptor: int) -> bytes:
    """Unlike the device's number, it tells a bind mount too."""
    with open(f"/proc/self/fdinfo/{descriptor}", "rb") as file:
        return file.read().partition(b"mnt_id:")[2].split()[0]


def _enter(parent: int, name: str, mount: bytes) -> int | None:
    """A descriptor of a directory, or None if that is gone, has become a link, or is on another mount."""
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
        entered: list[_Level] = []
        while (names or entered) and time.monotonic() < deadline:
            if not names:  # this directory is done, so go up
                level = entered.pop()
                child = current
                current = os.open("..", _OPEN, dir_fd=child)
                os.close(child)
                if not os.path.samestat(os.fstat(current), level.parent_status):
                    return  # it was moved, so what is above it now is somebody else's
                names = level.siblings_left
                yield Entry(current, level.name, level.status)
                continue
            name = names.pop()
            try:
                status = os.lstat(name, dir_fd=current)
            except OSError:
                continue
            if not stat.S_ISDIR(status.st_mode):
                yield Entry(current, name, status)
            elif (below := _enter(current, name, mount)) is not None:
                entered.append(_Level(name, status, os.fstat(current), names))
                os.close(current)
                current, names = below, os.listdir(below)
    finally:
        os.close(current)


def written(directory: str, seconds: float) -> int:
    """The KB that files really hold. The quota also counts what XFS has set aside for files that are open."""
    sizes = {
        entry.status.st_ino: min(entry.status.st_blocks * _BLOCK_BYTES, entry.status.st_size)
        for entry in walk(directory, time.monotonic() + seconds)
    }
    return sum(sizes.values()) // 1024


def remove(directory: str, seconds: float, seconds_to_descend: float = 0) -> int:
    """Remove what can be removed in this time, and give its size in KB.

    Each call starts at the top. Without time to descend on top of that, a deep enough tree would never shrink.
    """
    blocks = 0
    deadline = time.monotonic() + seconds_to_descend + seconds
    for parent, name, status in walk(directory, deadline):
        if time.monotonic() > deadline:
            break
        with contextlib.suppress(OSError):
            if stat.S_ISDIR(status.st_mode):
                os.rmdir(name, dir_fd=parent)
            else:
                os.unlink(name, dir_fd=parent)
            deadline = min(deadline, time.monotonic() + seconds)
            if status.st_nlink == 1:  # a file with several names counts as the last one goes
                blocks += status.st_blocks
    return blocks * _BLOCK_BYTES // 1024
