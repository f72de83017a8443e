"""Probes: `sbatch --test-only` as a user. They use up a job id, and leave no job behind."""

from __future__ import annotations

import os
import pwd
import re

from .._model.command import Command
from .._model.errors import SlurmError
from .._model.probes import REQUEST_OPTIONS, Probe
from .runner import Output, Runner


def _test_only(runner: Runner, probe: Probe) -> Output:
    login = pwd.getpwnam(probe.user)
    options = [f"{REQUEST_OPTIONS[name]}={value}" for name, value in probe.request.items()]
    command = Command(["sbatch", "--test-only", *options, "--wrap=true"])
    env = {"USER": probe.user, "LOGNAME": probe.user, "HOME": login.pw_dir}
    identity = {}
    if login.pw_uid != os.geteuid():
        groups = os.getgrouplist(probe.user, login.pw_gid)
        identity = {"user": login.pw_uid, "group": login.pw_gid, "extra_groups": groups}
    # A user's process does not get the run's lock.
    return runner.attempt(command, env, cwd="/", pass_fds=(), **identity)


def submit(runner: Runner, probe: Probe) -> tuple[str, str]:
    """The partition into which Slurm would accept the job, empty if it rejects it, and what Slurm said."""
    output = _test_only(runner, probe)
    if output.code == 0:
        match = re.search(r" in partition (\S+)", output.text)
        partition = match.group(1) if match else probe.request.get("partition", "?")
        return partition, output.text
    if "allocation failure" not in output.text or "Unable to contact" in output.text:
        raise SlurmError(f"The probe ({probe}) did not reach Slurm's policy. sbatch said: {output.text}")
    return "", output.text
