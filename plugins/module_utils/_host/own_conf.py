"""Editing this host's own copy of slurm.conf as the controller edits its file."""

from __future__ import annotations

import contextlib
import os
import signal
from typing import Any

from .._model.errors import PolicyError
from .._model.packing import packed, unpacked
from .._model.settings import Settings
from .._slurm.conf.copies import ConfModel
from .._slurm.conf.edit import moves_hook
from .._slurm.conf_files import install_all_or_none, try_edit
from .._slurm.conf_reading import local_settings
from .._slurm.local_conf import load_conf
from .._slurm.processes import slurmds
from .._slurm.runner import Runner


def follow_conf(packed_model: str, settings: Settings, check_mode: bool) -> dict[str, Any]:
    model = unpacked(packed_model, ConfModel)
    # A configless node has no file, and a host that shares the controller's has no copy.
    conf = load_conf(model.path, model.cluster, model.version) if os.path.exists(model.path) else None
    if conf is None or conf.source.identity == model.identity:
        return {"changed": False, "msg": "This host has no copy of its own."}
    edit = model.edit_of(conf)
    cluster = conf.settings().get("clustername", "").lower()
    if edit.changed and cluster not in ("", model.cluster):
        raise PolicyError(
            f"This host's {model.path} is of the cluster {cluster}, not of {model.cluster}, so it stays as it is. "
            "Give each cluster an inventory of its own, as in docs/recipes/several-clusters.md."
        )
    # If the controller had its reconfigure in an earlier run, this host's slurmd has to be told.
    reloads = not model.reconfigures and any(moves_hook(conf, key, on) for key, on in edit.hooks.items())
    if edit.changed:
        try_edit(edit, Runner(settings.bin_dir, settings.command_timeout))
    writes = bool(edit.changed) and not check_mode
    if writes:
        install_all_or_none(edit.replacements, edit.reversal)
    if writes and reloads:
        _signal_slurmds(model.path, settings)
    return {
        "changed": bool(edit.changed),
        "files": list(edit.changed),
        "diff": list(edit.diff()),
        "reloads": reloads,
        "old_conf": packed(edit.reversal) if writes else "",
    }


def _signal_slurmds(path: str, settings: Settings) -> None:
    for pid in slurmds(local_settings(settings.bin_dir)):
        with contextlib.suppress(OSError):
            # Another node's slurmd on this machine gets its own signal, and a second one can kill it.
            if os.path.samefile(f"/proc/{pid}/root{path}", path):
                os.kill(pid, signal.SIGHUP)
