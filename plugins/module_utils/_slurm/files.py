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
    owner = os.stat(folder).st_uid
    former_group = os.getegid()
    os.setegid(pwd.getpwuid(owner).pw_gid)
    os.seteuid(owner)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(former_group)


def sync_folder(folder: str) -> None:
    """Make a rename or a removal in the folder survive a crash."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def stage(path: str, content: bytes, like: str, mode: int | None = None) -> None:
    """Write a new file with the owner, mode, ACL and security label of the file `like`.

    If there is no such file, only the new file's owner can read it. A given `mode` wins in both cases.
    """
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with open(descriptor, "wb") as file:
        if os.path.exists(like):
            _copy_permissions(like, descriptor)
        if mode is not None:
            os.fchmod(descriptor, mode)
        file.write(content)
        file.flush()
        os.fsync(descriptor)


def _copy_permissions(source: str, descriptor: int) -> None:
    status = os.stat(source)
    os.fchown(descriptor, status.st_uid, status.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
    for name in _extended_attributes(source):  # they hold the ACL and the security label
        os.setxattr(descriptor, name, os.getxattr(source, name))


def _extended_attributes(path: str) -> list[str]:
    try:
        return os.listxattr(path)
    except OSError:  # a file system without them
        return []


def _staging_path(folder: str, name: str) -> str:
    # The leading dot keeps it out of an Include with a star. The host's name keeps apart hosts that share the folder.
    return os.path.join(folder, f".{name}.{os.uname().nodename}.staged")


def sweep(folders: Iterable[str]) -> None:
    """Remove what a killed `replace` has left."""
    for folder in folders:
        for path in glob.glob(_staging_path(glob.escape(folder), "*")):
            with contextlib.suppress(OSError):
                os.unlink(path)


def staged_beside(path: str, content: bytes, mode: int | None = None) -> str:
    """The path of a new file that is ready to be renamed to `path`. It has an existing file's owner and permissions."""
    staged = _staging_path(*os.path.split(path))
    with _removed_on_error(staged):
        stage(staged, content, like=path, mode=mode)
    return staged


def replace(path: str, content: bytes, mode: int | None = None) -> None:
    staged = staged_beside(path, content, mode)
    with _removed_on_error(staged):
        os.rename(staged, path)
    sync_folder(os.path.dirname(path))


@contextlib.contextmanager
def _removed_on_error(path: str) -> Iterator[None]:
    try:
        yield
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(path)
        raise
