"""Finding and parsing this host's own slurm.conf."""

from __future__ import annotations

import os

from .._model.errors import SlurmError
from .._model.releases import Version
from .conf.parsed import Conf, settings_in
from .conf_reading import read_conf_files, read_text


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
