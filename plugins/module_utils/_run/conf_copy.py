"""The module conf_copy. It runs on every node, so it imports little."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Mapping
from typing import Any

from .._inventory.options import HOST_SETTINGS, setting_options
from .._model.settings import Settings
from .._slurm.conf.edit import copy_edit, install_all_or_none, moves_hook
from .._slurm.conf.parsed import local_settings
from .._slurm.processes import slurmds
from .._slurm.runner import Runner
from .ansible_io import finish, module_with
from .packing import packed


def conf_copy_main() -> None:
    module = module_with({"source": {"type": "dict", "required": True}, **setting_options(HOST_SETTINGS)})
    finish(module, lambda: _copy(module.params["source"], Settings.of(module.params), module.check_mode))


def _copy(source: Mapping[str, Any], settings: Settings, check_mode: bool) -> dict[str, Any]:
    edit = copy_edit(source)
    if edit is None:
        return {"changed": False, "msg": "This host has no copy of its own."}
    # If the controller had its reconfigure in an earlier run, this host's slurmd has to be told.
    reloads = not source["reloads"] and any(moves_hook(edit.conf, key, on) for key, on in edit.hooks.items())
    if edit.changed:
        edit.check(Runner(settings.bin_dir, settings.command_timeout))
    if edit.changed and not check_mode:
        install_all_or_none(edit.replacements, edit.reversal)
        for pid in slurmds(local_settings(settings.bin_dir)) if reloads else ():
            with contextlib.suppress(OSError):
                # Another node's slurmd on this machine gets its own signal, and a second one can kill it.
                if os.path.samefile(f"/proc/{pid}/root{source['path']}", source["path"]):
                    os.kill(pid, signal.SIGHUP)
    differs = [f"This host's {source['path']} differs from the controller's in more than the managed keys."]
    return {
        "changed": bool(edit.changed),
        "files": list(edit.changed),
        "diff": list(edit.diff()),
        "reloads": reloads,
        "old_conf": packed(edit.reversal) if edit.changed and not check_mode else "",
        "warnings": differs if edit.digest != source["digest"] else [],
    }
