"""Reading slurm.conf and its includes from this host's disk. The look at each node does that, so it imports little."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from .._model.cluster import ConfFiles
from .._model.errors import SlurmError
from .._model.releases import INCLUDES_LIE_BESIDE_SLURM_CONF, Version
from .conf.syntax import lines, settings_in, with_line_end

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
            if "\0" in name:
                raise SlurmError(f"{given} is damaged: an Include line names {name!r}. Take the NUL byte out.")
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


def local_conf_files(bin_dir: str | None) -> ConfFiles | None:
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
        return read_conf_files(path, cluster.lower())
    except (StopIteration, SlurmError):
        return None


def local_settings(bin_dir: str | None) -> dict[str, str]:
    """Empty if this host has no slurm.conf to read."""
    files = local_conf_files(bin_dir)
    return settings_of_files(files) if files else {}


def settings_of_files(files: ConfFiles, path: str = "") -> dict[str, str]:
    """The last value of each key, in Slurm's order of reading."""
    path = path or files.real_path
    settings = {}
    for position, line in enumerate(lines(with_line_end(files.texts[path]))):
        settings.update(line.settings())
        for other in files.includes.get((path, position), ()):
            settings.update(settings_of_files(files, other))
    return settings
