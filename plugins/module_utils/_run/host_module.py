"""The modules that install the features' files on other hosts than the first controller."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .._features.installers import PROGRAMS
from .._host.this_host import ThisHost
from .._inventory.setting_options import HOST_SETTINGS, Options, setting_options
from .._model.settings import Settings
from .._slurm.runner import Runner
from .ansible_io import finish, module_with
from .deadline import DEADLINE_OPTION, unless_late
from .hosts import STAGES, follow

# Gets the module's options, this host, and whether it is check mode. Gives the module's result.
HostWork = Callable[[Mapping[str, Any], ThisHost, bool], dict[str, Any]]

_TEXT = {"type": "str", "required": True}


def host_module_main(options: Options, work: HostWork, **rules: Any) -> None:
    module = module_with({**options, **setting_options(HOST_SETTINGS)}, **rules)
    settings = Settings.of(module.params)
    here = ThisHost(Runner(settings.bin_dir, settings.command_timeout), PROGRAMS)
    finish(module, lambda: work(module.params, here, module.check_mode))


def host_files_main() -> None:
    options: Options = {
        "stage": {**_TEXT, "choices": list(STAGES)},
        "source": _TEXT,
        "host": _TEXT,
        "backup": {"type": "bool", "default": False},
        "conf": {"type": "str"},
        **DEADLINE_OPTION,
    }
    host_module_main(options, lambda given, *more: unless_late(given["deadline"], lambda: follow(given, *more)))
