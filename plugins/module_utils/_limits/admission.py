"""Whether a policy lets a job start at all, however empty the cluster is."""

from __future__ import annotations

from .._model.cluster import Job
from .._model.names import lower
from .._model.objects import Key
from .._model.probes import Probe
from .._model.values import items
from .effective import Effective, Place
from .usage import Usage
from .verdict import STARTS, Verdict, at_submission, in_queue


def verdicts_on(policy: Effective, job: Job, association: Key, usage: Usage) -> dict[Place, Verdict]:
    """For a pending job, in each of its partitions with each of its QOS."""
    places = (Place(association, partition, qos) for partition in job.partitions for qos in job.qos)
    return {place: in_queue(policy, usage, job, place) for place in places}


def obstacle(policy: Effective, job: Job, association: Key, usage: Usage | None = None) -> Verdict | None:
    """Why a pending job can start in none of its partitions with none of its QOS. None if it can start."""
    verdicts = list(verdicts_on(policy, job, association, usage or Usage(policy)).values())
    return verdicts[0] if verdicts and all(verdict.outcome != STARTS for verdict in verdicts) else None


def probe_obstacle(policy: Effective, probe: Probe, partition: str) -> Verdict | None:
    """The same for a probe that Slurm has accepted into a partition."""
    association = policy.association(probe.user, probe.request.get("account", ""), partition)
    job = Job(
        id="",
        association="",
        user=association.user,
        account=association.name,
        partitions=tuple(items(probe.request.get("partition", partition))),
        qos=tuple(items(lower(probe.request.get("qos", policy.default_qos(association))))),
        pending=True,
        minutes=probe.minutes,
        tres=probe.tres,
    )
    return obstacle(policy, job, association)


def lockout(policy: Effective, place: Place) -> Verdict | None:
    """Why not even the smallest job can be submitted and run in a place. None if it can."""
    limits = policy.limits(place)
    least = {limit.tres: limit.amount for limit in limits if limit.field == "min_tres_per_job"}
    if not least and all(limit.amount > 0 for limit in limits) and not policy.closed(place):
        return None  # most places are like this, and a large cluster has very many
    association, partition, qos = place
    nodes = policy.partitions.get(partition, {}).get("min_nodes", "")
    tres = {"cpu": 1, "node": int(nodes) if nodes.isdecimal() else 1, **least}
    job = Job("", "", association.user, association.name, (partition,), (qos,), pending=True, minutes=1, tres=tres)
    verdict = at_submission(policy, Usage(policy), job, place)
    return None if verdict.outcome == STARTS else verdict


def is_usable(policy: Effective, association: Key) -> bool:
    """Whether any job at all can be submitted and run under an association."""
    return any(not lockout(policy, place) for place in policy.places(association))
