"""What is read from a cluster."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .fields import OLDEST, Version
from .objects import Key, State

# Keys of usage, beside the names of TRES. No TRES has a space in its name.
RAW, WALL = "raw usage", "wall time"


@dataclass(frozen=True)
class Facts:
    """What stays the same during a run."""

    cluster: str
    version: Version = OLDEST  # the older of sacctmgr and slurmdbd
    config: Mapping[str, str] = field(default_factory=dict)  # slurmctld's settings, with keys in lower case
    keep_user_case: bool = False  # PreserveCaseUser in slurmdbd.conf
    tres: frozenset[str] = frozenset()

    @property
    def counts_usage(self) -> bool:
        return "priority/multifactor" in self.words("PriorityType")

    def words(self, setting: str) -> set[str]:
        """The members of a setting that is a list."""
        return set(self.config.get(setting.lower(), "").lower().split(","))


@dataclass(frozen=True)
class Live:
    """A cluster's policy at one moment."""

    objects: State  # for partitions, what slurm.conf says
    running: State = field(default_factory=dict)  # for partitions, what slurmctld shows
    ids: Mapping[Key, str] = field(default_factory=dict)  # of associations, those of accounts too
    defaults: frozenset[Key] = frozenset()  # the associations that carry their user's default mark
    dormant: State = field(default_factory=dict)  # accounts and users that have no association on this cluster
    elsewhere: Mapping[Key, str] = field(default_factory=dict)  # QOS, accounts and users: another cluster using it
    unexpressed: tuple[str, ...] = ()  # policy that no field holds


@dataclass(frozen=True)
class Job:
    """A job in the queue. Numbers are for one task of an array."""

    id: str
    association: str  # its id
    user: str
    account: str
    partitions: tuple[str, ...]
    qos: tuple[str, ...]
    pending: bool
    minutes: int | None = None  # its time limit
    tres: Mapping[str, int] = field(default_factory=dict)
    end: str = ""  # when a running job reaches its time limit


@dataclass(frozen=True)
class JobRun:
    """One run of a job, from accounting. Times are 0 where there is none yet."""

    id: str  # with the task or the component
    raw_id: str
    association: str  # its id
    partition: str
    qos: str
    state: str
    start: int
    end: int
    tres: Mapping[str, int]


def visible(values: Mapping[str, str]) -> dict[str, str]:
    """A partition's values as slurmctld shows them: AllowQos hides DenyQos."""
    return {name: value for name, value in values.items() if name != "deny_qos" or "allow_qos" not in values}
