"""The programs of protected GPUs."""

from __future__ import annotations

from ...._host.library import FeaturePrograms
from ...._host.plan.marks import is_ours
from ...._model.host import Host
from ...installer import Installer
from ..programs import (
    constraints,
    decide,
    job_rows,
    memory,
    model,
    nodes,
    obstacles,
    overdue,
    paper_node,
    paths,
    placement,
    postpone,
    priorities,
    reservation,
    service,
    shared_gres,
    shares,
    snapshot,
    status,
    victims,
)
from ..settings import VARIABLE


def _settings_files(host: Host) -> list[str]:
    return [paths.GPU_SETTINGS] if is_ours(host, paths.GPU_SETTINGS) else []


_PROGRAMS = FeaturePrograms(
    folder="gpus",
    modules=(
        paths,
        model,
        constraints,
        shares,
        paper_node,
        placement,
        overdue,
        postpone,
        obstacles,
        decide,
        victims,
        shared_gres,
        nodes,
        job_rows,
        snapshot,
        memory,
        reservation,
        priorities,
        status,
        service,
    ),
    handlers={"PrologSlurmctld": "priorities.prolog"},
    settings_files=_settings_files,
    in_first_release="__init__ constraints decide model priorities room service shares snapshot status",
)
INSTALLER = Installer(VARIABLE.name, _PROGRAMS)
