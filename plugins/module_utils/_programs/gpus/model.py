"""One snapshot of the queue, and the bands of priority into which its jobs are sorted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Union

# Slurm's own priorities end at 0xFFFF0000, even under priority/basic. A job preempts those of lower priority.
RUNNING = 0xFFFF_F000
SERVED = 0xFFFF_C000  # pending within its owner's allowance, and there is room or a victim for it
ENTITLED = 0xFFFF_8000  # the same, but nothing would help; it must not hold up those above
VICTIM = 0xFFFF_1000
OTHER = 1000  # low, so that jobs without GPUs and those of other QOS do not wait behind these
LAST = 1
DEPTH = 998  # a pending job stands as far below the top of its band as its owner holds GPUs, but no further than this
SLURMS_OWN = -1

EQUAL = "equal"
GPU = "gpu"
# Keys: cpu, mem in MB, gpu, and gpu:TYPE.
Resources = Mapping[str, int]


class Policy(NamedTuple):
    qos: str
    default: Union[int, str]  # noqa: UP007
    users: Mapping[str, int]
    node_limits: Mapping[str, int] = {}  # node: the GPUs that one user may hold there


class Node(NamedTuple):
    name: str
    total: Resources
    free: Resources
    partitions: frozenset[str]  # those that are up
    features: frozenset[str] = frozenset()
    usable: bool = True
    reserved: bool = False


class Place(NamedTuple):
    """Where a pending job can run."""

    partitions: frozenset[str]
    required: frozenset[str] = frozenset()
    excluded: frozenset[str] = frozenset()
    constraint: str = ""
    reserved: bool = False


class Running(NamedTuple):
    id: str  # as scontrol takes it; a heterogeneous job is one job
    user: str
    qos: str
    priority: int
    start: int
    held: Mapping[str, Resources]  # by node
    number: int = 0  # breaks ties
    suspended: bool = False
    leaving: bool = False  # preempted, and in its grace time

    @property
    def gpus(self) -> int:
        return sum(share.get(GPU, 0) for share in self.held.values())


class Pending(NamedTuple):
    id: str
    user: str
    qos: str
    priority: int
    gpus: int
    need: Resources  # on each of its nodes
    place: Place
    nodes: int = 1
    whole: tuple[str, ...] = ()  # the resources of which it takes all that a node has
    deferred: bool = False  # it waits for a dependency or a time
    blocked: bool = False  # it waits for a limit, or for something else that a victim would not change
    counts: bool = True  # its owner is one of those among whom `equal` shares
    limited: bool = False  # node limits apply to it


class Snapshot(NamedTuple):
    nodes: Sequence[Node]
    running: Sequence[Running]
    pending: Sequence[Pending]  # oldest first
    set_aside: frozenset[str] = frozenset()  # pending jobs whose victims did not leave
