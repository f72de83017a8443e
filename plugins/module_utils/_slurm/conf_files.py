"""slurm.conf and its includes on this host's disk: reading them, trying an edit, and replacing them."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .._model.cluster import ConfFiles
from .._model.command import Command
from .._model.errors import SlurmError
from .._model.releases import INCLUDES_LIE_BESIDE_SLURM_CONF, Version
from . import files
from .conf.edit import ConfEdit, Replacements, as_bytes, digest_of
from .conf.parsed import Conf, settings_in, with_line_end
from .conf.syntax import lines
from .runner import Runner

_INCLUDE = re.compile(r"include\s+(\S+)\s*", re.I)


def read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="surrogateescape")
    except OSError as error:
        raise SlurmError(f"{path} cannot be read: {error.strerror}. Run on the controller, as root.") from None


def read_conf_files(path: str, cluster: str, version: Version | None = None) -> ConfFiles:
    """`version` is that of Slurm, where the caller knows it."""
    texts: dict[str, str] = {}
    includes: dict[tuple[str, int], list[str]] = {}

    def load(given: str, above: tuple[str, ...]) -> str:
        real = os.path.realpath(given)
        if real in above:
            raise SlurmError(f"{given} includes itself. Remove that Include line.")
        texts[real] = read_text(real)
        for position, name in _include_lines(texts[real], cluster):
            # Slurm expands no glob. It skips the line where DebugFlags says so, and else refuses the file.
            others = [] if "*" in name else [_included(name, given, path, version)]
            includes[real, position] = [load(other, (*above, real)) for other in others]
        return real

    real_path = load(path, ())
    identity = [f"{found.st_ino} {found.st_size} {found.st_mtime_ns}" for found in map(os.stat, texts)]
    return ConfFiles(path, real_path, texts, includes, identity)


def _include_lines(text: str, cluster: str) -> Iterator[tuple[int, str]]:
    for position, line in enumerate(lines(with_line_end(text))):
        if include := _INCLUDE.fullmatch(line.content):
            yield position, include.group(1).replace("%c", cluster)


def _included(name: str, including: str, conf: str, version: Version | None) -> str:
    beside_including = os.path.join(os.path.dirname(including), name)
    beside_conf = os.path.join(os.path.dirname(conf), name)
    if version is None:
        # Slurm does not start if an included file is missing, so a file that is not there is not the one.
        return beside_conf if os.path.exists(beside_conf) else beside_including
    return beside_conf if INCLUDES_LIE_BESIDE_SLURM_CONF.holds_on(version) else beside_including


def load_conf(path: str, cluster: str, version: Version | None = None) -> Conf:
    return Conf.of(read_conf_files(path, cluster, version))


def local_conf(bin_dir: str | None) -> Conf | None:
    """This host's slurm.conf, for when slurmctld cannot be asked."""
    bin_dirs = filter(None, (bin_dir, "/usr/local/bin", "/opt/slurm/bin"))
    places = [
        os.environ.get("SLURM_CONF", ""),
        "/etc/slurm/slurm.conf",
        "/etc/slurm-llnl/slurm.conf",
        *(os.path.join(folder, "../etc/slurm.conf") for folder in bin_dirs),
        "/run/slurm/conf/slurm.conf",  # a configless slurmd's
    ]
    try:
        path = next(filter(os.path.isfile, places))
        cluster = settings_in(read_text(path)).get("clustername", "")
        return load_conf(path, cluster.lower())
    except (StopIteration, SlurmError):
        return None


def local_settings(bin_dir: str | None) -> dict[str, str]:
    """Empty if this host has no slurm.conf to read."""
    conf = local_conf(bin_dir)
    return conf.settings() if conf else {}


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
