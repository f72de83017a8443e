"""A backup's slurmctld reads slurm.conf as it takes over, but starts its plugins only when it starts itself.

Until it is restarted, it would neither route nor protect jobs, or route them to partitions that are gone.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping

from .._model.host_paths import dumps
from .._model.objects import FILE, Key
from .._plan.changes import CREATE, REMOVE, Change
from .._slurm import files, processes
from .._slurm.conf.edit import moves_hook
from .._slurm.conf.generated import PLUGINS, launcher
from .._slurm.conf.parsed import Conf
from .file_set import writing
from .installed import read

_HOOK = "PrologSlurmctld"
_NOTE = "/run/slurm-policy-standby.json"  # names the process that is behind
BEHIND = (
    "Restart this backup's slurmctld after the run, or it takes over with the hooks that it was started with. "
    "With slurm_policy_allow_restart, the run does that."
)


class Standby:
    def __init__(self, conf: Conf, hooks: Mapping[str, bool], changes: list[Change]) -> None:
        pid = processes.slurmctld(conf.settings())
        self._process = dumps({"pid": pid, "started": processes.started(pid, "slurmctld")})
        # If it missed a run and shares slurm.conf, only its own files show that.
        moves = any(moves_hook(conf, key, hooks[key]) for key in (_HOOK, PLUGINS) if key in hooks) or any(
            change.key.name == launcher(_HOOK) and change.action in (CREATE, REMOVE) for change in changes
        )
        self.is_behind = bool(pid) and (moves or read(_NOTE) == self._process)

    def changes(self) -> Iterator[Change]:
        return Change.between(Key(FILE, "slurmctld"), {"process": "as it was started"}, {"process": "restarted"})

    def remember(self) -> None:
        """For the next run, should this one not restart it."""
        with writing(_NOTE), contextlib.suppress(FileNotFoundError):
            files.replace(_NOTE, self._process.encode()) if self.is_behind else os.unlink(_NOTE)
