"""Who runs the playbook, and from which commit. The history notes both."""

from __future__ import annotations

import getpass
import os
import socket
import subprocess
from contextlib import suppress


def author(commit: str | None, inventory_dir: str) -> dict[str, str]:
    return {"who": _ci_job() or _person(), "commit": commit or _commit_of(inventory_dir)}


def _ci_job() -> str:
    env = os.environ.get
    if env("GITHUB_RUN_ID"):
        job = f"{env('GITHUB_SERVER_URL')}/{env('GITHUB_REPOSITORY')}/actions/runs/{env('GITHUB_RUN_ID')}"
        return f"{env('GITHUB_TRIGGERING_ACTOR') or env('GITHUB_ACTOR')} in {job}"
    if env("GITLAB_USER_LOGIN"):
        return f"{env('GITLAB_USER_LOGIN')} in {env('CI_JOB_URL')}"
    if env("BUILD_URL"):  # Jenkins
        return f"{env('BUILD_USER_ID') or 'Jenkins'} in {env('BUILD_URL')}"
    return ""


def _person() -> str:
    name = f"uid {os.getuid()}"
    with suppress(KeyError, OSError):  # a container's user may have no name
        name = getpass.getuser()
    return f"{os.environ.get('SUDO_USER') or name} on {socket.gethostname()}"


def _commit_of(folder: str) -> str:
    """With `-dirty` if a file of the repository is edited. Empty without git or a repository."""
    describe = ["git", "-C", folder, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(describe, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, text=True).strip()
    return ""
