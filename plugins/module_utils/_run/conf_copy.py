"""The module conf_copy: another host edits its own slurm.conf as the controller does."""

from __future__ import annotations

from functools import partial

from .._host.own_conf import follow_conf
from .._inventory.setting_options import HOST_SETTINGS, setting_options
from .._model.settings import Settings
from .ansible_io import finish, module_with
from .deadline import DEADLINE_OPTION, unless_late


def conf_copy_main() -> None:
    module = module_with(
        {"source": {"type": "dict", "required": True}, **DEADLINE_OPTION, **setting_options(HOST_SETTINGS)}
    )
    given = module.params
    copy = partial(follow_conf, given["source"]["model"], Settings.of(given), module.check_mode)
    finish(module, lambda: unless_late(given["deadline"], copy))
