"""The list of the features that install programs. It is apart from the registry, which planning imports."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

from .._host.library import Library
from .installer import Installer


@cache
def installers() -> Mapping[str, Installer]:
    """By feature. They are imported only here, so that a run without features does not compile their programs."""
    from .protected_gpus.install.installer import INSTALLER as PROTECTED_GPUS
    from .scratch.install.installer import INSTALLER as SCRATCH

    return {installer.feature: installer for installer in (PROTECTED_GPUS, SCRATCH)}


PROGRAMS = Library(lambda: [installer.programs for installer in installers().values()])
