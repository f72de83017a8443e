"""The modules that install the features' files on other hosts than the first controller."""

from __future__ import annotations

from .._inventory.options import HOST_SETTINGS, scratch_options, setting_options
from .._model.features import SCRATCH_OPTIONS
from .._model.settings import Settings
from .ansible_io import finish, module_with
from .hosts import STAGES, follow, scratch_by_hand

_TEXT = {"type": "str", "required": True}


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
