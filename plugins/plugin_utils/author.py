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
    """Of GitHub Actions, GitLab CI or Jenkins. Empty elsewhere."""
    env = os.environ.get
    person = env("GITHUB_TRIGGERING_ACTOR") or env("GITHUB_ACTOR") or env("GITLAB_USER_LOGIN") or env("BUILD_USER_ID")
    job = env("CI_JOB_URL") or env("BUILD_URL")
    if env("GITHUB_RUN_ID"):
        parts = env("GITHUB_SERVER_URL"), env("GITHUB_REPOSITORY"), "actions/runs", env("GITHUB_RUN_ID")
        job = "/".join(filter(None, parts))
    return " in ".join(filter(None, (person, job)))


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
