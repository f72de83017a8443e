"""The modules that run on other hosts than the first controller."""

from __future__ import annotations

from typing import Any

from .._model.errors import SlurmError
from .._model.features import SCRATCH_OPTIONS
from .._model.options import BACKUP_SETTINGS, HOST_SETTINGS, scratch_options, setting_options
from .._model.settings import Settings
from .._slurm.conf import local_settings
from .._slurm.daemon import USUAL_PID_FILE, Daemon
from .._slurm.runner import Runner
from .ansible_io import finish, module_with
from .hosts import STAGES, copy_conf, follow, scratch_by_hand

_TEXT = {"type": "str", "required": True}


def backup_controller_main() -> None:
    module = module_with({"state": {**_TEXT, "choices": ["started", "stopped"]}, **setting_options(BACKUP_SETTINGS)})
    settings, start = Settings.of(module.params), module.params["state"] == "started"

    def work() -> dict[str, Any]:
        config = local_settings(settings.bin_dir)
        if not config:
            raise SlurmError("This controller's slurm.conf cannot be found. Set SLURM_CONF in the play's environment.")
        runner = Runner(settings.bin_dir, settings.command_timeout)
        daemon = Daemon(runner, settings, config.get("slurmctldpidfile", USUAL_PID_FILE))
        changed = start != bool(daemon.pid)
        if changed and not module.check_mode:
            (daemon.start if start else daemon.stop)()
        return {"changed": changed}

    finish(module, work)


def conf_copy_main() -> None:
    module = module_with({"source": {"type": "dict", "required": True}, **setting_options(HOST_SETTINGS)})

    def work() -> dict[str, Any]:
        result = copy_conf(module.params["source"], Settings.of(module.params), module.check_mode)
        for notice in result.pop("notices", ()):
            module.warn(notice)
        return result

    finish(module, work)


def host_files_main() -> None:
    own = {"stage": {**_TEXT, "choices": list(STAGES)}, "source": _TEXT, "host": _TEXT}
    module = module_with({**own, "backup": {"type": "bool", "default": False}, **setting_options(HOST_SETTINGS)})
    stage, source, host, backup = (module.params[name] for name in (*own, "backup"))
    finish(module, lambda: follow(stage, source, host, backup, Settings.of(module.params), module.check_mode))


def scratch_quota_main() -> None:
    module = module_with(scratch_options(), required_if=[("state", "present", ["path"])])
    given = {name: module.params[name] for name in SCRATCH_OPTIONS if name in module.params}
    present = module.params["state"] == "present"
    finish(module, lambda: scratch_by_hand(given if present else None, Settings.of(module.params), module.check_mode))
