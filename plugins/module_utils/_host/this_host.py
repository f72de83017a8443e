"""The host that a module runs on: looking at it, and installing and removing a set of files there."""

from __future__ import annotations

import os
import pwd
import subprocess
from dataclasses import dataclass

from .._model import host as questions
from .._model.command import Command
from .._model.host import Host
from .._model.host_paths import SETTINGS, SYSTEM_PATH
from .._model.questions import Answers, Readers
from .._slurm.processes import has_systemd
from .._slurm.runner import Runner
from .disk import FILE_READERS, remove_if_empty, unlink, with_byproducts, write_file
from .interpreter import interpreter, path_of_programs
from .library import Library
from .plan.file_set import FileSet, as_file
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
            questions.INTERPRETER: lambda: interpreter(self.runner),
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
        os.environ["PATH"] = path_of_programs(self.runner)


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
