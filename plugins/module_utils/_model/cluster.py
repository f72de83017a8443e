"""What is read from a cluster."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from .notation import hosts
from .objects import Key, State
from .releases import OLDEST, Version
from .serial import serializable

# Keys of usage, beside the names of TRES. No TRES has a space in its name.
RAW, WALL = "raw usage", "wall time"
# If the ledger leaves less raw usage than this, it takes that too. Fair Tree ranks the least usage behind none at all.
NEGLIGIBLE_USAGE = 0.05
RUNAWAY = "runaway"  # as a job's reason

Shown = Mapping[str, str]  # every setting of a partition, as slurmctld shows it


class Login(NamedTuple):
    name: str
    uid: int


@serializable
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

    @property
    def enforces_associations(self) -> bool:
        return not self.words("AccountingStorageEnforce").isdisjoint(("associations", "limits", "qos"))

    @property
    def controller_version(self) -> Version:
        match = re.match(r"([0-9]+)\.([0-9]+)\.([0-9]+)", self.config.get("slurm_version", ""))
        return tuple(map(int, match.groups())) if match else self.version

    @property
    def slurm_user(self) -> Login:
        name, __, uid = self.config["slurmuser"].rstrip(")").rpartition("(")
        return Login(name, int(uid))

    @property
    def has_unloaded_edits(self) -> bool:
        """Whether somebody has edited slurm.conf since slurmctld loaded it."""
        return self.config.get("hash_val", "").startswith("Different")

    def words(self, setting: str) -> set[str]:
        """The members of a setting that is a list."""
        return set(self.config.get(setting.lower(), "").lower().split(","))


@serializable
@dataclass(frozen=True)
class Live:
    """A cluster's policy at one moment."""

    objects: State  # of those in slurm.conf, what the file says
    running: State = field(default_factory=dict)  # of those, what slurmctld shows
    ids: Mapping[Key, str] = field(default_factory=dict)  # of associations, those of accounts too
    defaults: frozenset[Key] = frozenset()  # the associations that carry their user's default mark
    dormant: State = field(default_factory=dict)  # what slurmdbd has, but not for this cluster
    elsewhere: Mapping[Key, str] = field(default_factory=dict)  # what slurmdbd shares: another cluster using it
    unexpressed: tuple[str, ...] = ()  # policy that no field holds
    lineages: Mapping[Key, str] = field(default_factory=dict)  # each association's path, where Slurm has those
    other_lineages: frozenset[str] = frozenset()  # on other clusters
    details: State = field(default_factory=dict)  # what a kind reads of an object beside its fields, for its own use
    due: Mapping[Key, str] = field(default_factory=dict)  # those that differ only since time has passed, and how

    @cached_property
    def by_id(self) -> Mapping[str, Key]:
        return {number: key for key, number in self.ids.items()}


@serializable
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
    minutes_left: int | None = None
    tasks: int = 1  # more for the pending part of an array
    nodes: str = ""  # those that it has, or requires, as Slurm lists them
    reason: str = ""  # Slurm's, for a pending job
    has_ended: bool = False  # it is only cleaning up, and counts towards no limit
    reservations: tuple[str, ...] = ()
    licenses: str = ""  # as Slurm lists them, such as matlab:2,vcs@flex

    @property
    def node_names(self) -> list[str]:
        return hosts(self.nodes)

    def moved(self, moves: Mapping[str, str]) -> Job:
        """With its new QOS, if `moves` has one for its id."""
        return replace(self, qos=(moves[self.id],)) if self.id in moves else self


@serializable
class Placed(NamedTuple):
    """A job in the queue, or one task of an array, with the nodes that it has or asks for."""

    id: str
    user: str
    account: str
    partitions: tuple[str, ...]  # of one that has started, only the one that it runs in
    state: str
    tres: Mapping[str, int]
    nodes: tuple[str, ...] = ()  # those that it has, or requires
    submitted: int = 0  # 0 if it was requeued, which resets that time
    end: int = 0  # when it reaches its time limit, if it has started
    exclusive: bool = False
    dependent: bool = False
    admin_comment: str = ""  # only the marks that a feature has put there

    @property
    def pending(self) -> bool:
        return self.state == "PENDING"

    @property
    def active(self) -> bool:
        return self.state in ("RUNNING", "SUSPENDED", "STOPPED", "CONFIGURING", "COMPLETING", "RESIZING", "SIGNALING")


@serializable
class Fairshare(NamedTuple):
    """As sshare prints it."""

    shares: str
    raw_usage: str
    factor: str  # empty for an account under Fair Tree
    normalized: str = ""  # the part of all usage
    level: str = ""  # LevelFS, under Fair Tree
    finer_usage: str = ""  # raw usage with two decimals, on a small cluster


@serializable
class Node(NamedTuple):
    name: str
    hosts: tuple[str, ...]  # its host name and its address
    tres: Mapping[str, int]  # empty if slurmctld does not show the node
    weight: int = 1
    features: tuple[str, ...] = ()
    started: str = ""  # when its slurmd did; empty if it is not up


@serializable
@dataclass(frozen=True)
class Reservation:
    partition: str  # empty if it has none
    allowed: list[str]  # AllowedPartitions, from 25.11. Those that it shuts out begin with a minus.
    accounts: list[str]  # likewise

    @property
    def partitions(self) -> set[str]:
        """A reconfigure can purge the reservation if one of these is gone."""
        return {name.removeprefix("-") for name in (self.partition, *self.allowed) if name}


@serializable
@dataclass(frozen=True)
class ConfFiles:
    """slurm.conf and its includes, as they lie on a host."""

    path: str
    real_path: str
    texts: Mapping[str, str]  # by real path
    includes: Mapping[tuple[str, int], list[str]]  # path and index of an Include line: the files that it brings in
    identity: list[str]  # the same on hosts that share these very files
