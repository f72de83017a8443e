"""Running the probes, and judging what Slurm answers."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from .._limits.admission import Admission
from .._model.generated import shared_name
from .._model.probes import ACCEPTED, NEVER_STARTS, REJECTED, Probe
from .._slurm.probes import submit
from .._slurm.waiting import attempts
from .cluster import Cluster

NOT_RUN = "not_run"
# slurmdbd tells slurmctld of a change after sacctmgr has returned.
_SETTLE_SECONDS = 10
_POLL_SECONDS = 0.5


def not_run(probes: Sequence[Probe]) -> list[dict[str, Any]]:
    return [{"probe": str(probe), "expect": probe.expect, "outcome": NOT_RUN} for probe in probes]


def run_probes(
    cluster: Cluster, probes: Sequence[Probe], admission: Admission, just_changed: bool
) -> list[dict[str, Any]]:
    deadline = time.monotonic() + (_SETTLE_SECONDS if just_changed else 0)
    results = []
    for probe in probes:
        for __ in attempts(deadline - time.monotonic(), _POLL_SECONDS):
            if (result := _run(cluster, probe, admission))["passed"]:
                break
        results.append(result)
    return results


def _run(cluster: Cluster, probe: Probe, admission: Admission) -> dict[str, Any]:
    partition, answer = submit(cluster.runner, probe)
    known = partition if partition in admission.partitions else shared_name(partition)
    # Slurm's trial run accepts a job that would wait for ever, and does not say so.
    obstacle = admission.probe_obstacle(probe, known) if partition else ""
    outcome = NEVER_STARTS if obstacle else ACCEPTED if partition else REJECTED
    answer += f" (but it would never start: {obstacle})" if obstacle else ""
    passed = outcome == probe.expect and probe.reason.lower() in answer.lower()
    expect = probe.expect + (f" with {probe.reason}" if probe.reason else "")
    return {"probe": str(probe), "expect": expect, "outcome": outcome, "passed": passed, "answer": answer}
