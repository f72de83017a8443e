"""A backup's slurmctld reads slurm.conf as it takes over, but starts its plugins only when it starts itself.

Until it is restarted, it would take over without a new hook, or with one whose partitions are gone.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .._model.host_paths import dumps
from .._model.objects import FILE, Key
from .._plan.change import CREATE, REMOVE, Change
from .._slurm import files, processes
from .._slurm.conf.edit import moves_hook
from .._slurm.conf.hooks import SUBMIT_PLUGINS, launcher
from .._slurm.conf.parsed import Conf
from .disk import read, writing

_HOOK = "PrologSlurmctld"
_NOTE = "/run/slurm-policy-standby.json"  # names the process that is behind
BEHIND = (
    "Restart this backup's slurmctld after the run, or it takes over with the hooks that it was started with. "
    "With slurm_policy_allow_restart, the run does that."
)


@dataclass(frozen=True)
class Standby:
    process: str  # the text of the note for this very slurmctld
    is_behind: bool

    @classmethod
    def of(cls, conf: Conf, hooks: Mapping[str, bool], changes: Sequence[Change]) -> Standby:
        pid = processes.slurmctld(conf.settings())
        process = dumps({"pid": pid, "started": processes.started(pid, "slurmctld")})
        conf_changes = any(moves_hook(conf, key, hooks[key]) for key in (_HOOK, SUBMIT_PLUGINS) if key in hooks)
        # If it missed a run and shares slurm.conf, only its own files show that.
        files_change = any(one.key.name == launcher(_HOOK) and one.action in (CREATE, REMOVE) for one in changes)
        return cls(process, bool(pid) and (conf_changes or files_change or read(_NOTE) == process))

    def changes(self) -> Iterator[Change]:
        return Change.between(Key(FILE, "slurmctld"), {"process": "as it was started"}, {"process": "restarted"})

    def remember(self) -> None:
        """For the next run, should this one not restart it."""
        with writing(_NOTE), contextlib.suppress(FileNotFoundError):
            if self.is_behind:
                files.replace(_NOTE, self.process.encode())
            else:
                os.unlink(_NOTE)
