"""Closing an association, an account or a QOS to new jobs. Those in the queue go on as before."""

from __future__ import annotations

from .._limits.effective import Effective, Place
from .._limits.rules import QUEUED
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, ROOT, Key

# A QOS replaces each of these limits by itself, so one that sets only some of them opens nothing.
CLOSED = {
    QOS: dict.fromkeys(("grp_submit_jobs", "max_submit_jobs_per_user", "max_submit_jobs_per_account"), "0"),
    ASSOCIATION: dict.fromkeys(("grp_submit_jobs", "max_submit_jobs"), "0"),
    ACCOUNT: {"grp_submit_jobs": "0"},
}


def still_open(policy: Effective, key: Key) -> list[Place]:
    """Where a closed association or QOS still takes jobs."""
    if key.kind == ASSOCIATION:
        places = list(policy.places(key))
    elif key.kind == QOS:
        places = [Place(ROOT, partition, key.name) for partition in policy.partitions]
        places = [place for place in places if policy.excluding_field(place) not in ("allow_qos", "deny_qos")]
    else:
        return []
    return [
        place
        for place in places
        if not any(limit.rule.measure == QUEUED and not limit.amount for limit in policy.limits(place))
    ]
