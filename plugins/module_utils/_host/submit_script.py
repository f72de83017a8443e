"""Installing, removing and restoring our job_submit.lua on this host."""

from __future__ import annotations

import contextlib
import filecmp
import os

from .._model.host import Host
from .._slurm import files
from .disk import writing
from .plan.submit_script import OldScript, ScriptPaths, SubmitScript


def install_script(script: SubmitScript, host: Host) -> None:
    """Without rules, one that is there is emptied, but stays: slurmctld does not start without it."""
    paths, text = script.paths, script.text(host)
    if text == host.text(paths.script) or (script.rules.is_empty and not paths.our_script(host)):
        return
    with writing(paths.script):
        earlier = _modified(paths.script)
        if paths.has_sites_script(host):
            if spare := script.spare_name(host):
                os.rename(script.aside, spare)
            with contextlib.suppress(FileNotFoundError):
                os.unlink(script.aside)
            os.link(paths.script, script.aside, follow_symlinks=False)
        files.replace(paths.script, text.encode(), 0o644)
        _make_newer(paths.script, earlier)


def remove_script(paths: ScriptPaths, host: Host) -> None:
    """The site's own comes back."""
    sites = next(filter(os.path.lexists, (paths.site, paths.unused)), None)
    with writing(paths.script):
        if paths.our_script(host) and sites:
            os.rename(sites, paths.script)
        elif paths.our_script(host):
            os.unlink(paths.script)
        elif sites and paths.has_sites_script(host) and filecmp.cmp(sites, paths.script, shallow=False):
            os.unlink(sites)  # a killed run had only linked it


def restore_script(old: OldScript, host: Host) -> bool:
    """Whether there was anything to put back."""
    paths = ScriptPaths.beside(old.conf)
    if paths.our_script(host) in ("", old.text):
        return False
    with writing(paths.script):
        earlier = _modified(paths.script)
        if old.text:
            files.replace(paths.script, old.text.encode())
        else:
            remove_script(paths, host)
        _make_newer(paths.script, earlier)
    return True


def _modified(path: str) -> int:
    return int(os.stat(path).st_mtime) if os.path.exists(path) else 0


def _make_newer(path: str, earlier: int) -> None:
    """slurmctld reloads only a script that is newer than the last, in whole seconds."""
    if os.path.exists(path) and _modified(path) <= earlier:
        os.utime(path, (earlier + 1, earlier + 1))
