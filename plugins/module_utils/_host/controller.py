"""What features install on each controller. The first one plans it, and the backups get its description."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from .._features.node_limits.install.submit_script import SubmitScript
from .._features.protected_gpus.programs.paths import GPU_SETTINGS
from .._features.scratch.programs.paths import SCRATCH_SETTINGS
from .._model.command import Command
from .._model.host_paths import LIBRARY, SETTINGS, dumps
from .._model.objects import FILE, Key
from .._plan.changes import Change
from .._slurm.conf.generated import launcher
from .._slurm.processes import has_systemd
from .._slurm.runner import Runner
from .file_set import FileSet
from .programs import BALANCER, SYSTEM_PATH, UNIT, balancer_launcher, hook_launcher

_SERVICE = "slurm-policy-balancer.service"
_UNIT_FILE = f"/etc/systemd/system/{_SERVICE}"
FOLDERS = (SETTINGS, LIBRARY, os.path.dirname(BALANCER), os.path.dirname(_UNIT_FILE))
NO_SYSTEMD = (
    f"This host does not run systemd. Start {BALANCER} as root, and keep it running; until then, nobody preempts."
)
RESTART_BY_HAND = f"The balancer gets new code, and this host does not run systemd. Restart {BALANCER} after the run."


class ControllerFiles:
    """A feature that `spec` does not name stays as it is. The keys:

    conf: the path of slurm.conf.
    hooks: for each, the site's own, or None if it is not to be ours.
    scratch, protected: the settings, or None if they go.
    routing and lua_in_use: for job_submit.lua.
    """

    def __init__(self, spec: Mapping[str, Any], runner: Runner) -> None:
        conf = spec["conf"]
        wanted: dict[str, str | None] = {
            launcher(key): None if site is None else hook_launcher(key, site, runner, conf)
            for key, site in spec["hooks"].items()
        }
        meanwhile = {}
        if "scratch" in spec:
            wanted[SCRATCH_SETTINGS] = spec["scratch"] and dumps(spec["scratch"])
        self._service = bool(spec["protected"]) if "protected" in spec else None
        if "protected" in spec:
            wanted[GPU_SETTINGS] = spec["protected"] and dumps(spec["protected"])
            wanted[BALANCER] = spec["protected"] and balancer_launcher(runner, conf)
            wanted[_UNIT_FILE] = spec["protected"] and UNIT
        if spec.get("stopping"):
            # The balancer is needed to release the jobs, and a killed run may not have left it whole.
            meanwhile = {GPU_SETTINGS: dumps(spec["stopping"]), BALANCER: balancer_launcher(runner, conf)}
        self._files = FileSet(wanted, meanwhile)
        self._script = SubmitScript(conf, spec["lua_in_use"], spec["routing"]) if "routing" in spec else None
        self._systemctl = Runner(":".join(SYSTEM_PATH), 120)

    def _is_down(self) -> bool:
        checks = (Command(["systemctl", verb, "--quiet", _SERVICE]) for verb in ("is-active", "is-enabled"))
        return bool(self._service) and has_systemd() and any(self._systemctl.attempt(check).code for check in checks)

    @property
    def removes(self) -> bool:
        return self._files.removes or bool(self._script and self._script.removes)

    def changes(self) -> Iterator[Change]:
        yield from self._files.changes()
        yield from self._script.changes() if self._script else ()
        if os.path.exists(_UNIT_FILE) and self._is_down():
            yield from Change.between(Key(FILE, _SERVICE), {"service": "stopped or disabled"}, {"service": "running"})

    def install(self) -> None:
        changed = self._files.install()
        if self._script:
            self._script.install()
        if self._service and has_systemd() and (changed or self._is_down()):
            for words in (["daemon-reload"], ["enable", _SERVICE], ["restart", _SERVICE]):
                self._systemctl.run(Command(["systemctl", *words]))

    def remove(self) -> None:
        stops = self._service is False and os.path.exists(_UNIT_FILE) and has_systemd()
        if stops:
            self._systemctl.run(Command(["systemctl", "disable", "--now", _SERVICE]))
        if self._script:
            self._script.remove()
        self._files.remove()
        if stops:
            self._systemctl.run(Command(["systemctl", "daemon-reload"]))
