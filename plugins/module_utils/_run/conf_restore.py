"""The module conf_restore: another host puts its old files back, as the controller has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._host.disk import files_of_this_host
from .._host.plan.submit_script import OldScript
from .._host.submit_script import restore_script
from .._model.packing import unpacked
from .._slurm.conf_files import install
from .ansible_io import finish, module_with
from .deadline import DEADLINE_OPTION, unless_late


def conf_restore_main() -> None:
    module = module_with({"conf": {"type": "str"}, "script": {"type": "str"}, **DEADLINE_OPTION})
    finish(module, lambda: unless_late(module.params["deadline"], lambda: _restore(module.params, module.check_mode)))


def _restore(options: Mapping[str, str], check_mode: bool) -> dict[str, Any]:
    """slurm.conf goes first, since slurmctld does not start with the Lua plugin and no script."""
    changed = bool(options["conf"])
    if options["conf"] and not check_mode:
        install(unpacked(options["conf"], dict))
    if options["script"] and not check_mode:
        changed |= restore_script(unpacked(options["script"], OldScript), files_of_this_host())
    return {"changed": changed}
