"""The list of the features that install programs. It is apart from the registry, which planning imports."""

from __future__ import annotations

from .._host.library import Library
from .protected_gpus.install.installer import INSTALLER as PROTECTED_GPUS
from .scratch.install.installer import INSTALLER as SCRATCH

INSTALLERS = {installer.feature: installer for installer in (PROTECTED_GPUS, SCRATCH)}
PROGRAMS = Library([installer.programs for installer in INSTALLERS.values()])
