"""job_submit.lua as it was before a run, to put it back if slurmctld does not take the new files."""

from __future__ import annotations

import os
from typing import NamedTuple

from ...._host.file_set import writing
from ...._host.installed import read
from ...._slurm import files
from .. import lua
from .submit_script import SubmitScript


def _path(conf: str) -> str:
    return os.path.join(os.path.dirname(conf), "job_submit.lua")


def _ours(conf: str) -> str:
    text = read(_path(conf)) or ""
    return text if text.startswith(lua.HEADER) else ""


class OldScript(NamedTuple):
    conf: str  # the path of slurm.conf
    text: str  # empty if the script was the site's own, or if there was none

    @classmethod
    def beside(cls, conf: str) -> OldScript:
        return cls(conf, _ours(conf))

    def restore(self) -> bool:
        """Whether there was anything to put back."""
        path = _path(self.conf)
        if _ours(self.conf) in ("", self.text):
            return False
        with writing(path):
            later = int(os.stat(path).st_mtime) + 1
            if self.text:
                files.replace(path, self.text.encode())
            else:
                SubmitScript(self.conf, True, {"ROUTES": {}}).remove()
            if os.path.exists(path) and os.stat(path).st_mtime < later:
                os.utime(path, (later, later))  # slurmctld reloads only a script that is newer than the last
        return True
