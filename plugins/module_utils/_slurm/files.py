"""Replacing a file so that a reader, or a crash, finds either the whole old one or the whole new one."""

from __future__ import annotations

import contextlib
import glob
import os
import pwd
import stat
from collections.abc import Iterable, Iterator


def shuts_out_root(folder: str) -> bool:
    """Whether this process is root's and yet may not write there, as on NFS with root_squash."""
    return os.geteuid() == 0 and os.path.isdir(folder) and not os.access(folder, os.W_OK | os.X_OK)


@contextlib.contextmanager
def access_to(folder: str) -> Iterator[None]:
    """Act as the folder's owner, if it shuts out root."""
    if not shuts_out_root(folder):
        yield
        return
    owner, group = os.stat(folder).st_uid, os.getegid()
    os.setegid(pwd.getpwuid(owner).pw_gid)
    os.seteuid(owner)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)


def sync_folder(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def stage(path: str, content: bytes, like: str, mode: int | None = None) -> None:
    """Write a new file with the owner, mode, ACL and security label of `like`, or else for its owner alone."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        if os.path.exists(like):
            model = os.stat(like)
            os.fchown(file.fileno(), model.st_uid, model.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(model.st_mode))
            for name in _attributes(like):
                os.setxattr(file.fileno(), name, os.getxattr(like, name))
        if mode is not None:
            os.fchmod(file.fileno(), mode)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _attributes(path: str) -> list[str]:
    try:
        return os.listxattr(path)
    except OSError:  # a file system without them
        return []


def _staged(folder: str, name: str) -> str:
    # The leading dot keeps it out of an Include with a star. The host's name keeps apart hosts that share the folder.
    return os.path.join(folder, f".{name}.{os.uname().nodename}.staged")


def sweep(folders: Iterable[str]) -> None:
    """Remove what a killed `replace` has left."""
    for folder in folders:
        for path in glob.glob(_staged(glob.escape(folder), "*")):
            with contextlib.suppress(OSError):
                os.unlink(path)


def replace(path: str, content: bytes, mode: int | None = None) -> None:
    folder, name = os.path.split(path)
    staged = _staged(folder, name)
    try:
        stage(staged, content, path, mode)
        os.rename(staged, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(staged)
        raise
    sync_folder(folder)
