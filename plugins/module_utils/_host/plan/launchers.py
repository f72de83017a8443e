"""The small scripts that start the installed programs with a host's own Python."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ..._model.host import Interpreter
from ..._model.host_paths import LIBRARY
from .marks import MARK


def _environment(interpreter: Interpreter, conf: str) -> dict[str, str]:
    environment = {"PATH": interpreter.path}
    if conf:
        environment["SLURM_CONF"] = conf
    return environment


def hook_launcher(key: str, site: Sequence[str], interpreter: Interpreter, conf: str = "") -> str:
    """`site` has the programs that slurm.conf named for this hook."""
    code = f'import sys; sys.path.append("{LIBRARY}"); from slurm_policy.dispatch import main; sys.exit(main())'
    environment = [f"{name}={value}" for name, value in _environment(interpreter, conf).items()]
    start = shlex.join(["/usr/bin/env", "-i", *environment, interpreter.python, "-IS", "-c", code, key])
    # The shell stays, since the dispatcher reads Slurm's environment from it.
    return f'#!/bin/sh\n# {MARK}.\n{start} $$ {shlex.join([str(len(site)), *site])} "$@"\nexit\n'


def command_launcher(module: str, interpreter: Interpreter, conf: str) -> str:
    """For the `main` of an installed module."""
    return f"""\
#!{interpreter.python} -IS
# {MARK}.
import os, sys
for name in [name for name in os.environ if name.startswith(("SQUEUE_", "SINFO_", "SCONTROL_", "SLURM_CLUSTERS"))]:
    del os.environ[name]
os.environ.update({_environment(interpreter, conf)!r})
sys.path.append({LIBRARY!r})
from slurm_policy.{module} import main
sys.exit(main())
"""
