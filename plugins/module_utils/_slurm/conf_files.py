"""Trying an edit of slurm.conf and its includes, and replacing them on this host's disk."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .._model.command import Command
from .._model.errors import SlurmError
from . import files
from .conf.edit import ConfEdit, Replacements, as_bytes, digest_of
from .conf_reading import read_text
from .runner import Runner


def try_edit(edit: ConfEdit, runner: Runner) -> None:
    """Have Slurm parse a temporary copy of the result. A bad file would stop slurmctld."""
    for path in edit.changed:
        if not os.access(os.path.dirname(path), os.W_OK):
            raise SlurmError(f"{path} cannot be replaced by this user. Run as root, or set edit_conf to false.")
    try:
        with _beside_the_others(edit.conf.path, edit.result) as trial:
            output = runner.attempt(Command(["scontrol", "show", "hostnames", "a"]), {"SLURM_CONF": trial})
    except OSError as error:
        raise SlurmError(f"No temporary copy of slurm.conf could be made, to check it: {error}") from None
    if output.code:
        raise SlurmError(f"Slurm would not accept {edit.conf.path} after the edit. It said: {output.text}")


@contextmanager
def _beside_the_others(path: str, text: str) -> Iterator[str]:
    """The path of a trial slurm.conf. Slurm looks beside that for certificates and keys, so it gets links to them."""
    folder, own = os.path.split(os.path.abspath(path))
    with tempfile.TemporaryDirectory(prefix="slurm-policy-") as trial:
        for name in set(os.listdir(folder)) - {own}:
            os.symlink(os.path.join(folder, name), os.path.join(trial, name))
        with open(os.path.join(trial, own), "wb") as file:
            file.write(as_bytes(text))
        yield file.name


def install(replacements: Replacements) -> None:
    """A file that another host shares may have its new text already."""
    present = {path: read_text(path) for path in replacements}
    left = {path: replacement for path, replacement in replacements.items() if present[path] != replacement.text}
    for path, replacement in left.items():
        if digest_of(present[path]) != replacement.old_digest:
            raise SlurmError(f"Somebody changed {path} during this run. Run again.")
    for path, replacement in left.items():
        try:
            files.replace(path, as_bytes(replacement.text))
        except OSError as error:
            raise SlurmError(f"{path} could not be replaced, and is as it was: {error}") from None


def install_all_or_none(replacements: Replacements, reversal: Replacements) -> None:
    try:
        install(replacements)
    except SlurmError:
        with suppress(SlurmError):
            install(reversal)
        raise
