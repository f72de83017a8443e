"""Running the probes, and judging what Slurm answers."""

from __future__ import annotations

import time
from collections.abc import Sequence

from .._host.cluster import Cluster
from .._limits.admission import probe_obstacle
from .._limits.effective import Effective
from .._limits.lint import LOGIN_NOT_LOADED
from .._model.errors import PolicyError, counted
from .._model.generated import shared_name
from .._model.probes import ACCEPTED, NEVER_STARTS, REJECTED, Probe, ProbeResult
from .._slurm.controller import read_unloaded_users
from .._slurm.probes import submit
from .._slurm.waiting import attempts

# slurmdbd tells slurmctld of a change after sacctmgr has returned.
_SETTLE_SECONDS = 10
_POLL_SECONDS = 0.5


def run_probes(cluster: Cluster, probes: Sequence[Probe], policy: Effective, just_changed: bool) -> list[ProbeResult]:
    deadline = time.monotonic() + (_SETTLE_SECONDS if just_changed else 0)
    results = []
    for probe in probes:
        for __ in attempts(deadline - time.monotonic(), _POLL_SECONDS):
            result = _run(cluster, probe, policy)
            if result.passed:
                break
        results.append(result)
    return results


def require_passed(results: Sequence[ProbeResult]) -> None:
    wrong = [
        f"{result.probe}: expected {result.expect}; it was {result.outcome}. Slurm said: {result.answer}"
        for result in results
        if not result.passed
    ]
    if wrong:
        heading = f"The policy is applied, but {counted(len(wrong), 'probe')} failed. To undo it, revert the inventory."
        raise PolicyError("\n".join([heading, *wrong]))


def _run(cluster: Cluster, probe: Probe, policy: Effective) -> ProbeResult:
    partition, answer = submit(cluster.runner, probe)
    outcome = REJECTED
    if partition:
        # Slurm's trial run accepts a job that would wait for ever, and does not say so.
        known = partition if partition in policy.partitions else shared_name(partition)
        obstacle = probe_obstacle(policy, probe, known)
        outcome = NEVER_STARTS if obstacle else ACCEPTED
        if obstacle:
            answer += f" (but it would never start: {obstacle})"
    elif probe.expect != REJECTED and probe.user in read_unloaded_users(cluster.runner):
        answer += f" ({LOGIN_NOT_LOADED})"
    passed = outcome == probe.expect and probe.reason.lower() in answer.lower()
    expect = f"{probe.expect} with {probe.reason}" if probe.reason else probe.expect
    return ProbeResult(str(probe), expect, outcome, passed, answer)
