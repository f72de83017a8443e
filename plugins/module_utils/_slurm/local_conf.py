"""Parsing this host's own slurm.conf."""

from __future__ import annotations

from .._model.errors import SlurmError
from .._model.releases import Version
from .conf.parsed import Conf
from .conf_reading import local_conf_files, read_conf_files


def load_conf(path: str, cluster: str, version: Version | None = None) -> Conf:
    return Conf.of(read_conf_files(path, cluster, version))


def local_conf(bin_dir: str | None) -> Conf | None:
    """This host's slurm.conf, for when slurmctld cannot be asked."""
    files = local_conf_files(bin_dir)
    try:
        return Conf.of(files) if files else None
    except SlurmError:
        return None
