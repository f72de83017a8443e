"""The host that a module runs on: looking at it, and installing and removing a set of files there."""

from __future__ import annotations

import os
import pwd
import shlex
import subprocess
import sys
from dataclasses import dataclass

from .._model import host as questions
from .._model.command import Command
from .._model.errors import PolicyError
from .._model.host import Host, Interpreter
from .._model.host_paths import SETTINGS
from .._model.questions import Answers, Readers
from .._slurm.processes import has_systemd
from .._slurm.runner import Runner
from .disk import FILE_READERS, remove_if_empty, unlink, with_byproducts, write_file
from .library import Library
from .plan.file_set import FileSet, as_file
from .plan.launchers import SYSTEM_PATH
from .plan.marks import is_settings_path, require_free

_SYSTEMCTL_SECONDS = 120


@dataclass(frozen=True)
class ThisHost:
    runner: Runner
    library: Library

    def readers(self) -> Readers:
        return {
            **FILE_READERS,
            questions.CAN_READ: _can_read,
            questions.PROGRAMS: self.library.state,
            questions.SETTINGS_FILES: lambda: self.library.settings_files(self.look()),
            questions.INTERPRETER: lambda: Interpreter(_python(), self._path()),
            questions.HAS_SYSTEMD: has_systemd,
            questions.SERVICE_IS_DOWN: _service_is_down,
        }

    def look(self) -> Host:
        """The host as it is from now on. Look again after a change."""
        return Host(Answers(self.readers()))

    def install(self, files: FileSet) -> bool:
        """Whether anything changed. Programs come first, and each file in one piece: hooks run all the while."""
        changed = False
        if files.needs_programs or files.meanwhile:
            changed = self.library.install()
        for path, text in {**files.kept, **files.meanwhile}.items():
            require_free(self.look(), path, files.telling_key)
            changed |= write_file(path, as_file(text))
        return changed

    def remove(self, files: FileSet) -> None:
        unlink(with_byproducts(files.going(self.look())))
        if not self.look().settings_files:
            self.library.remove()
        remove_if_empty([*filter(is_settings_path, self.library.folders), SETTINGS])

    def use_path_of_programs(self) -> None:
        """For calling the programs' own functions in this process."""
        os.environ["PATH"] = self._path()

    def _path(self) -> str:
        own = self.runner.folder_of("scontrol")
        folders = [own, *SYSTEM_PATH] if own and own not in SYSTEM_PATH else SYSTEM_PATH
        return ":".join(folders)


def systemctl(*words: str) -> None:
    _system().run(Command(["systemctl", *words]))


def _system() -> Runner:
    return Runner(":".join(SYSTEM_PATH), _SYSTEMCTL_SECONDS)


def _service_is_down(unit: str) -> bool:
    checks = (Command(["systemctl", verb, "--quiet", unit]) for verb in ("is-active", "is-enabled"))
    return any(_system().attempt(check).code for check in checks)


def _can_read(path: str, uid: int) -> bool:
    """Only root can find that out. Others assume it."""
    if os.geteuid() != 0:
        return True
    login = pwd.getpwuid(uid)
    groups = os.getgrouplist(login.pw_name, login.pw_gid)
    done = subprocess.run(["test", "-r", path], user=uid, group=login.pw_gid, extra_groups=groups, check=False)
    return done.returncode == 0


def _python() -> str:
    """Hooks also run as SlurmUser and as each job's owner, who may have no access to Ansible's own environment."""
    real = os.path.realpath(sys.executable)
    in_virtual_environment = sys.prefix != sys.base_prefix
    candidates = [real] if in_virtual_environment else [sys.executable, real]
    for path in candidates:
        if _everybody_can_run(path) and _everybody_can_run(real) and shlex.quote(path) == path:
            return path
    raise PolicyError(
        f"Not every user can run {sys.executable}. Set ansible_python_interpreter to the system's Python."
    )


def _everybody_can_run(path: str) -> bool:
    """Also whether they can enter each folder above it."""
    if not os.stat(path).st_mode & 0o001:
        return False
    folder = os.path.dirname(path)
    return folder == path or _everybody_can_run(folder)
