"""Which limit binds. Of those in force, one is never reached if another counts at least the same, and is lower."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple, Optional

from .._model.objects import QOS, Key
from .effective import OWN_LEVEL, Effective, Limit
from .rules import ALL, MINIMUM, ONE_JOB, QUEUED, RUNNING, TRES, TRES_PER_NODE, USER

# A limit on the first is also one on the second.
_INCLUDED = ((TRES, TRES_PER_NODE), (QUEUED, RUNNING))


Slot = tuple[str, str, Optional[Key]]  # a rule, a TRES, and the holder if the limit is shared


class Reach(NamedTuple):
    """What it takes to tell whether one of an association's limits counts all the jobs that another does."""

    everywhere: Collection[Key]  # the QOS that are in force for each of its jobs
    is_only: bool  # its user has no other association

    @classmethod
    def of(cls, policy: Effective, association: Key) -> Reach:
        in_force = [set(policy.qos_in_force(*pair)) for pair in policy.open_to(association)]
        is_only = len(policy.associations_by_user.get(association.user, ())) == 1
        return cls(set.intersection(*in_force) if in_force else (), is_only)


def lowest(limit: Limit, in_force: Iterable[Limit], reach: Reach) -> Limit | None:
    """Of those in force, the lowest that holds back all that `limit` would. It may be that limit itself."""
    covering = [other for other in in_force if slot(other) == slot(limit) or _covers(other, limit, reach)]
    return min(covering, key=lambda other: (other.amount, slot(other) != slot(limit)), default=None)


def slot(limit: Limit) -> Slot:
    """It is the same for two limits of which one would take the other's place."""
    is_shared = limit.rule.among == ALL and not limit.holder.user
    return limit.rule.name, limit.tres, limit.holder if is_shared else None


def _covers(other: Limit, limit: Limit, reach: Reach) -> bool:
    # Budgets have each their own past.
    if any(one.rule.is_budget or one.is_relative or one.rule.name == MINIMUM for one in (other, limit)):
        return False
    measures = other.rule.measure, limit.rule.measure
    if other.tres != limit.tres or (measures[0] != measures[1] and measures not in _INCLUDED):
        return False
    if ONE_JOB in (other.rule.among, limit.rule.among):
        return limit.rule.among == ONE_JOB
    return _counts_the_jobs_of(other, limit, reach)


def _counts_the_jobs_of(other: Limit, limit: Limit, reach: Reach) -> bool:
    if limit.holder.kind != QOS:
        if other.holder.kind != QOS:
            return other.level >= limit.level
        return limit.level == OWN_LEVEL and other.holder in reach.everywhere
    if other.holder == limit.holder and other.rule.among in (ALL, limit.rule.among):
        return True
    counts_the_association = other.holder.kind != QOS or other.holder in reach.everywhere
    return limit.rule.among == USER and reach.is_only and counts_the_association
