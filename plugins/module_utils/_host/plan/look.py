"""The one small call with which a run looks at another host: what it asks, and what comes back."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._model.cluster import ConfFiles
from ..._model.host import File
from ..._model.questions import Known
from ..._model.releases import Version
from ..._model.serial import serializable

NO_PROGRAMS = "none"


@serializable
class LookOrder(NamedTuple):
    conf: str  # the path of slurm.conf
    cluster: str
    version: Version
    questions: str = ""  # the features' survey, packed
    # These are empty unless a feature has, or has had, files on the nodes.
    files: Sequence[str] = ()
    folders: Sequence[str] = ()  # their JSON files are read too
    programs: Sequence[str] = ()  # the paths of the installed programs


@serializable
class Look(NamedTuple):
    conf: ConfFiles | None  # None if the host has no slurm.conf
    answers: Known  # for a Host
    programs: str  # their fingerprint, or NO_PROGRAMS if there is no trace of them


def fingerprint(files: Mapping[str, File | None]) -> str:
    present = sorted((path, *file) for path, file in files.items() if file)
    return hashlib.sha256(ascii(present).encode()).hexdigest()
