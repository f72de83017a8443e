"""One snapshot of the queue, and the bands of priority into which its jobs are sorted.

Each user has an allowance of GPUs. Their running jobs within it are protected, and the others are unprotected. A
pending job within it is entitled. An entitled job is served if there is room for it, or if unprotected jobs can make
room. Those are then its victims, and get a priority that lets Slurm preempt them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Union

# Slurm's own priorities end at 0xFFFF0000, even under priority/basic. A job preempts those of lower priority.
RUNNING = 0xFFFF_F000
FIRST = 0xFFFF_E000  # pending and overdue, and there is room or a victim for it
SERVED = 0xFFFF_C000  # pending within its owner's allowance, and there is room or a victim for it
OVERDUE = 0xFFFF_A000  # entitled, and later jobs have passed it
ENTITLED = 0xFFFF_8000  # pending within its owner's allowance, but nothing would help; it must not hold up the served
VICTIM = 0xFFFF_1000
OTHER = 1000  # low, so that jobs without GPUs and those of other QOS do not wait behind these
LAST = 1
DEPTH = 998  # a pending job stands as far below the top of its band as its owner holds GPUs, but no further than this
SLURMS_OWN = -1

EQUAL = "equal"
GPU = "gpu"
# Each job with --exclusive=user holds one of these, of which a node has none. Other users' jobs need it back at zero.
OWNED = "exclusive use"
# Keys: cpu, mem in MB, gpu, gpu:TYPE, other GRES by name, OWNED, and one such as shard:TYPE@0 for each shareable GPU.
Resources = Mapping[str, int]
Allowance = Union[int, str]  # a number of GPUs, or EQUAL


def per_node(total: int, nodes: int) -> int:
    """Rounded up."""
    return (total + nodes - 1) // nodes


def submission_of(job: str) -> str:
    """For a task such as 17_3, the id of its array. For any other job, its own id."""
    return job.partition("_")[0]


class Policy(NamedTuple):
    qos: str
    default: Allowance
    users: Mapping[str, int]  # those who have an allowance of their own
    node_limits: Mapping[str, int] = {}  # node: the GPUs that one user may hold there
    reserve_seconds: int = 30  # how long an entitled job may be passed
    postpone: bool = True


class Node(NamedTuple):
    name: str
    total: Resources
    free: Resources
    partitions: frozenset[str]  # those that are up
    features: frozenset[str] = frozenset()
    usable: bool = True
    reserved: bool = False  # by somebody else than the balancer
    devices: Mapping[str, str] = {}  # for each GPU that shards or MPS can divide: its key, and that of its type or ""
    later_features: frozenset[str] = frozenset()  # those that a reboot can give it


class Place(NamedTuple):
    """Where a pending job can run."""

    partitions: frozenset[str]
    required: frozenset[str] = frozenset()
    excluded: frozenset[str] = frozenset()
    constraint: str = ""
    reserved: bool = False  # it names a reservation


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
    devices: frozenset[tuple[str, str]] = frozenset()  # the GPUs of which it holds a part, by node and key
    end: int = 0  # of its time limit, if it has one

    @property
    def gpus(self) -> int:
        """Those that it occupies, wholly or in part."""
        return sum(share.get(GPU, 0) for share in self.held.values()) + len(self.devices)


class Pending(NamedTuple):
    id: str
    user: str
    qos: str
    priority: int  # 0 if it is held
    gpus: int
    need: Resources  # on each of its nodes
    place: Place
    nodes: int = 1
    whole: tuple[str, ...] = ()  # the resources of which it takes all that a node has
    deferred: bool = False  # it waits for a dependency or a time
    blocked: bool = False  # it waits for a limit, or for something else that a victim would not change
    counts: bool = True  # its owner is one of those among whom `equal` shares
    limited: bool = False  # node limits apply to it
    part: tuple[str, int] | None = None  # of one GPU on each node: the start of the devices' keys, and the count
    spreads: bool = False  # Slurm may divide it over nodes in another way than `need` and `nodes` say
    shares_cpus: bool = False
    postponed_until: int = 0  # its begin time, if the balancer has set that

    @property
    def submission(self) -> str:
        """The same for all tasks of an array."""
        return submission_of(self.id)

    @property
    def is_tied_to_nodes(self) -> bool:
        """Whether all of its nodes have to be among those that it requires."""
        return len(self.place.required) >= self.nodes

    def may_use(self, node: str) -> bool:
        """As far as its --nodelist goes."""
        return not self.is_tied_to_nodes or node in self.place.required


class Wait(NamedTuple):
    """The past of an entitled job. It is kept while the job runs, to tell whom that has passed."""

    since: int
    passed: bool = False  # a job that came later, and cannot be preempted, has started where this one could run
    nodes: tuple[str, ...] = ()  # those that are kept for it


class Snapshot(NamedTuple):
    nodes: Sequence[Node]
    running: Sequence[Running]
    pending: Sequence[Pending]  # oldest first
    set_aside: frozenset[str] = frozenset()  # pending jobs whose victims did not leave
    now: int = 0
    waits: Mapping[str, Wait] = {}  # as the last decision left them


class Update(NamedTuple):
    """A new priority for a job."""

    job: str
    user: str
    priority: int
    reason: str
    release: bool = False  # its owner has held it while it runs, and Slurm takes no priority until it is released
