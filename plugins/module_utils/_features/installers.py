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


def load_orders() -> None:
    """Before reading what the features want on a host, since its classes must be known. It needs no planner."""
    from .node_limits import submit_rules  # noqa: F401

    installers()


PROGRAMS = Library(lambda: [installer.programs for installer in installers().values()])
