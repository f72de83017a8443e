"""Copies of the working tree, as a clone would have it."""

import shutil
import subprocess

from .cluster import ROOT

FIRST_RELEASE = "6278b78"
_NOT_SOURCE = (".git", ".venv", ".build", ".ansible", ".*_cache", "__pycache__", "*.tar.gz", "output")


def repository(folder):
    """A git repository whose one commit is the working tree."""
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(*_NOT_SOURCE))
    identity = "-c user.name=test -c user.email=test"
    subprocess.run(f"git init -q && git add . && git {identity} commit -qm Test", shell=True, cwd=folder, check=True)
    return folder


def _archive(*what):
    """A tar archive from the repository's history. A shallow clone needs `git fetch --unshallow` for this."""
    return subprocess.check_output(["git", "-C", ROOT, "archive", *what])


def released(folder):
    """The first release, unpacked into a new folder."""
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=_archive(FIRST_RELEASE), check=True)
    return folder


def released_engine():
    """The first release's module_utils, as a tar archive to unpack in a sandbox."""
    return _archive(f"{FIRST_RELEASE}:plugins", "module_utils")
