"""The module backup_controller."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .._inventory.setting_options import BACKUP_SETTINGS, setting_options
from .._model.errors import SlurmError
from .._model.settings import Settings
from .._slurm.conf_reading import local_settings
from .._slurm.daemon import Daemon
from .._slurm.runner import Runner
from .ansible_io import finish, module_with

_PREFIX = "slurm_policy_"  # the roles call it, with the values of those variables


def backup_controller_main() -> None:
    state = {"type": "str", "required": True, "choices": ["started", "stopped", "restarted"]}
    module = module_with({"state": state, **setting_options(BACKUP_SETTINGS)})
    settings, wanted = replace(Settings.of(module.params), prefix=_PREFIX), module.params["state"]

    def work() -> dict[str, Any]:
        config = local_settings(settings.bin_dir)
        if not config:
            raise SlurmError("This controller's slurm.conf cannot be found. Set SLURM_CONF in the play's environment.")
        runner = Runner(settings.bin_dir, settings.command_timeout, _PREFIX)
        daemon = Daemon(runner, settings, config)
        changed = not daemon.pid if wanted == "started" else bool(daemon.pid)
        if changed and not module.check_mode:
            {"started": daemon.start, "stopped": daemon.stop, "restarted": daemon.restart}[wanted]()
        return {"changed": changed}

    finish(module, work)
