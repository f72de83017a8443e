"""Which generated partitions come and go. One that jobs or reservations still name is retired first, and goes later."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..._model.errors import listed
from ..._model.generated import GeneratedPartition
from ..._model.serial import serializable
from ..._model.view import PLACED_JOBS, RESERVATIONS, View
from .routing import holders

# Stands for a time that is not yet known, so that every job counts as submitted before it.
NOT_YET = 2**40


@serializable
@dataclass(frozen=True)
class PartitionChange:
    """The names of generated partitions."""

    present: Sequence[str]
    coming: Sequence[str]  # new, or no longer retired
    going: Sequence[str]  # they take no more jobs
    dropped: Sequence[str]  # those of `going` that leave slurm.conf in this run: all or none
    retired_at: int  # since when no job has been sent to those that go


def partition_change(
    present: Sequence[GeneratedPartition], wanted: Sequence[GeneratedPartition], view: View
) -> tuple[PartitionChange, list[str]]:
    """With its warnings."""
    wanted_names = {partition.name for partition in wanted}
    in_use = {partition.name for partition in present if not partition.retired}
    names = [partition.name for partition in present]
    going = [name for name in names if name not in wanted_names]
    change = PartitionChange(names, sorted(wanted_names - in_use), going, dropped=[], retired_at=0)
    if not going:
        return change, []
    retired_at = view.record.features.retired_at if in_use.isdisjoint(going) else NOT_YET
    change = replace(change, retired_at=retired_at)
    if reason := _kept_for_jobs(change, view) or _kept_for_reservations(going, view):
        return change, [reason]
    return replace(change, dropped=going), _repeated_job_ends(going, view)


def _kept_for_jobs(change: PartitionChange, view: View) -> str:
    jobs = holders(view.ask(PLACED_JOBS), change.present, change.going, change.retired_at)
    if not jobs:
        return ""
    message = (
        f"{listed(change.going)} take no new jobs, but stay for the jobs {listed(job.id for job in jobs)}: Slurm "
        "kills a job when a partition that it was sent to goes. Run again when they have ended. "
        "Until then, your job_submit.lua can see these names."
    )
    if "keeppartstate" in view.facts.words("ReconfigFlags"):
        message += " Under ReconfigFlags=KeepPartState they stay UP: set State=DRAIN on each with scontrol."
    return message


def _kept_for_reservations(going: Sequence[str], view: View) -> str:
    naming = [name for name, one in view.ask(RESERVATIONS).items() if not one.partitions.isdisjoint(going)]
    if not naming:
        return ""
    return (
        f"{listed(going)} take no new jobs, but stay for the reservations {listed(naming)}, which Slurm "
        "would purge. Take these partitions out of their PartitionName and AllowedPartitions, and run again."
    )


def _repeated_job_ends(going: Sequence[str], view: View) -> list[str]:
    ended = [job for job in view.ask(PLACED_JOBS) if not job.active and not job.pending]
    ids = [job.id for job in ended if not set(job.partitions).isdisjoint(going)]
    if not ids:
        return []
    return [
        f"Slurm logs the end of the jobs {listed(ids)} again as their partitions go, which can repeat their "
        "mail and set their exit code to 1. To avoid that, wait until MinJobAge has passed."
    ]
