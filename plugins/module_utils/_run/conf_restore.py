"""The module conf_restore: another host puts its old files back, as the controller has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._features.node_limits.install.old_script import OldScript
from .._slurm.conf.edit import install
from .ansible_io import finish, module_with
from .packing import unpacked


def conf_restore_main() -> None:
    module = module_with({"conf": {"type": "str"}, "script": {"type": "str"}})
    finish(module, lambda: _restore(module.params, module.check_mode))


def _restore(options: Mapping[str, str], check_mode: bool) -> dict[str, Any]:
    """slurm.conf goes first, since slurmctld does not start with the Lua plugin and no script."""
    changed = bool(options["conf"])
    if options["conf"] and not check_mode:
        install(unpacked(options["conf"]))
    if options["script"] and not check_mode:
        changed |= OldScript(**unpacked(options["script"])).restore()
    return {"changed": changed}
