"""Probes: `sbatch --test-only` as a user. They use up a job id, and leave no job behind."""

from __future__ import annotations

import os
import pwd
import re

from .._model.command import Command
from .._model.errors import SlurmError
from .._model.probes import REQUEST_OPTIONS, Probe
from .runner import Runner


def submit(runner: Runner, probe: Probe) -> tuple[str, str]:
    """The partition into which Slurm would accept the job, empty if it rejects it, and what Slurm said."""
    login = pwd.getpwnam(probe.user)
    identity = {"user": login.pw_uid, "group": login.pw_gid, "extra_groups": os.getgrouplist(probe.user, login.pw_gid)}
    options = [f"{REQUEST_OPTIONS[name]}={value}" for name, value in probe.request.items()]
    output = runner.attempt(
        Command(["sbatch", "--test-only", *options, "--wrap=true"]),
        {"USER": probe.user, "LOGNAME": probe.user, "HOME": login.pw_dir},
        cwd="/",
        pass_fds=(),
        **(identity if login.pw_uid != os.geteuid() else {}),
    )
    if output.code == 0:
        match = re.search(r" in partition (\S+)", output.text)
        return match.group(1) if match else probe.request.get("partition", "?"), output.text
    if "allocation failure" not in output.text or "Unable to contact" in output.text:
        raise SlurmError(f"The probe ({probe}) did not reach Slurm's policy. sbatch said: {output.text}")
    return "", output.text
