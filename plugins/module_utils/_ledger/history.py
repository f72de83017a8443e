"""What the ledger needs of a cluster's past: the runs of jobs, and the users who were renamed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .._model.serial import serializable


@serializable
@dataclass(frozen=True)
class JobRun:
    """One run of a job, from accounting. Times are 0 where there is none yet."""

    id: str  # with the task or the component
    raw_id: str
    association: str  # its id
    user: str
    account: str
    partition: str
    qos: str
    state: str
    start: int
    end: int
    tres: Mapping[str, int]

    @property
    def journal_name(self) -> str:
        """Tells the run from the other runs of a requeued job, and from a later job with the same id."""
        return f"{self.raw_id}@{self.start}"


@serializable
class Rename(NamedTuple):
    """A `sacctmgr modify user OLD set NewName=NEW`."""

    at: int
    old: str
    new: str
