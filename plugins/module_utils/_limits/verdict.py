"""What Slurm does with one job: refuses it, lets it wait for a limit, or starts it once there is room."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._model.cluster import Job
from .._model.releases import SUBMISSION_CHECKS_BOTH_QOS_APART
from .effective import OWN_LEVEL, Effective, Limit, Place, numbers
from .rules import (
    ALL,
    BEFORE_NODES,
    MINIMUM,
    ONE_JOB,
    QUEUED,
    RULES,
    RUNNING,
    SUBMISSION_TO_ASSOCIATION,
    SUBMISSION_TO_QOS,
    TIME,
    TRES,
    TRES_MINUTES,
    TRES_PER_NODE,
    tres_order,
)
from .usage import Usage

REFUSED, WAITS, STARTS = "refused", "waits", "starts"
_LOOKED_AT_TOGETHER = ("max_tres_per_user", "grp_tres")
# Among equal limits on nodes, Slurm names the first of these.
_ON_NUMBER_OF_NODES = ("max_tres_per_account", "max_tres_per_job", "max_tres_per_user", "grp_tres")


class Breach(NamedTuple):
    limit: Limit
    asked: int
    held: int = 0  # by other jobs in the queue
    spent: int = 0  # by past jobs

    @property
    def is_for_ever(self) -> bool:
        """Whether the job would go against the limit if there had never been another."""
        return not (self.held or self.spent)

    def __str__(self) -> str:
        limit = self.limit
        parts = [str(limit)]
        if self.spent:
            parts.append(f"past jobs have used {limit.shown(self.spent)}")
        if self.held:
            parts.append(f"other jobs hold {limit.shown(self.held)}")
        if limit.tres:
            parts.append(f"and it needs {limit.shown(self.asked)}")
        return ", ".join(parts)


class Verdict(NamedTuple):
    outcome: str
    closed: str = ""  # why the place is not open to the job, if that is the cause
    breaches: Sequence[Breach] = ()  # Slurm names the first. Where the place is closed too, it may name either.

    def __str__(self) -> str:
        return self.closed or (str(self.breaches[0]) if self.breaches else "")


def at_submission(policy: Effective, usage: Usage, job: Job, place: Place) -> Verdict:
    """For a job that is not in the queue yet."""
    if place.association not in policy.state:
        if not policy.facts.enforces_associations:
            return Verdict(STARTS)
        return Verdict(REFUSED, f"there is no {place.association}")
    closed = policy.withheld(place)
    if policy.has_flag(place.qos, "RequiresReservation") and not job.reservations:
        closed = closed or f"QOS {place.qos} is only for reservations"
    if policy.facts.words("EnforcePartLimits") != {"no"}:
        closed = closed or policy.excluded(place) or policy.misfit(job, place)[1]
    if closed:
        return Verdict(REFUSED, closed)
    breaches = list(_refusals(policy, usage, job, place))
    return Verdict(REFUSED, breaches=breaches) if breaches else in_queue(policy, usage, job, place)


def in_queue(policy: Effective, usage: Usage, job: Job, place: Place) -> Verdict:
    """For a pending job."""
    closed = policy.closed(place) or policy.misfit(job, place)[1]
    limits = [limit for limit in policy.limits(place) if limit.rule.measure != QUEUED and not limit.is_relative]
    case, breaches = _Case(policy, usage, job, place), []
    for limit in limits:
        asked = _asked(job, limit, _counted_minutes(case, limit, limits))
        if asked is not None and (breach := _breach(case, limit, asked)):
            breaches.append(breach)
    breaches.sort(key=_turn_in_scheduler)
    most, nodes = _most_nodes(case, limits), job.tres.get("node", 0)
    if most and nodes > most.amount:
        same = most.field, most.tres, most.holder
        breaches = [one for one in breaches if (one.limit.field, one.limit.tres, one.limit.holder) != same]
        breaches.insert(sum(one.limit.rule in BEFORE_NODES for one in breaches), Breach(most, nodes))
    return Verdict(WAITS if closed or breaches else STARTS, closed, breaches)


def may_be_at_fault(policy: Effective, job: Job, place: Place) -> bool:
    """False if the job is sure to start on an empty cluster. That is much faster to tell than the verdict."""
    if place.association not in policy.state or policy.closed(place) or policy.misfit(job, place)[0]:
        return True
    if policy.has_flag(place.qos, "RequiresReservation") or policy.has_flag(place.qos, "UsageFactorSafe"):
        return True
    limits = policy.limits(place)
    return any(
        one.factor != 1 or not one.amount or _exceeds(one, _asked(job, one, job.minutes) or 0)
        for limit in limits
        for one in (limit, *limit.hides)
    )


def asked_of(policy: Effective, job: Job, place: Place, limit: Limit) -> int | None:
    """What a job needs of a limit in order to start. None if that is not known."""
    if limit.rule.measure not in (TIME, TRES_MINUTES):
        return _asked(job, limit, None)
    case = _Case(policy, Usage(policy), job, place)
    if limit.rule.measure == TRES_MINUTES and limit.rule.among != ONE_JOB and not case.usage.factor(place.qos):
        return 0
    return _asked(job, limit, _counted_minutes(case, limit, policy.limits(place)))


def _asked(job: Job, limit: Limit, minutes: int | None) -> int | None:
    """None if that is not known."""
    measure = limit.rule.measure
    if measure in (RUNNING, QUEUED):
        return job.tasks if measure == QUEUED else 1
    if measure == TIME:
        return minutes
    if not job.tres:
        return None
    count = job.tres.get(limit.tres, 0)
    if measure == TRES_MINUTES:
        return None if minutes is None else count * minutes
    return count // max(job.tres.get("node", 1), 1) if measure == TRES_PER_NODE else count


def _exceeds(limit: Limit, asked: int) -> bool:
    return asked < limit.amount if limit.field == MINIMUM else asked > limit.amount


# At submission


def _refusals(policy: Effective, usage: Usage, job: Job, place: Place) -> Iterator[Breach]:
    """The number of jobs is always checked. Their size is only with DenyOnLimit, on either of the two QOS."""
    is_strict = any(policy.has_flag(key.name, "DenyOnLimit") for key in policy.qos_in_force(*place[1:]))
    limits = _checked_at_submission(policy, policy.limits(place))
    for limit in sorted(limits, key=_turn_at_submission):
        asked = _asked(job, limit, job.minutes)
        if asked is None or limit.is_relative:
            continue
        if limit.rule.measure == QUEUED:
            held = usage.held(limit, place.association)
            if _exceeds(limit, held + asked):
                yield Breach(limit, asked, 0 if _exceeds(limit, asked) else held)
        elif is_strict and _exceeds(limit, asked):
            yield Breach(limit, asked)


def _checked_at_submission(policy: Effective, limits: Sequence[Limit]) -> Iterator[Limit]:
    """Slurm skips some of the limits in force here, and looks at one that is not."""
    settled = set()  # the TRES for which the first QOS has one of the two limits
    if not SUBMISSION_CHECKS_BOTH_QOS_APART.holds_on(policy.facts.controller_version):
        settled = {limit.tres for limit in limits if limit.level == 0 and limit.field in _LOOKED_AT_TOGETHER}
    seen = set()
    for limit in limits:
        rule = limit.rule
        if limit.level == 1 and limit.field in _LOOKED_AT_TOGETHER and limit.tres in settled:
            yield from (hidden for hidden in limit.hides if hidden.level >= OWN_LEVEL)
        elif rule.among == ALL and rule.measure in (TIME, TRES_MINUTES):  # of these, only the nearest
            if (rule, limit.tres) not in seen:
                yield limit
            seen.add((rule, limit.tres))
        elif rule.measure != RUNNING:
            yield limit


def _turn_at_submission(limit: Limit) -> tuple[object, ...]:
    order = SUBMISSION_TO_ASSOCIATION if limit.level >= OWN_LEVEL else SUBMISSION_TO_QOS
    turn, fields = next((turn, fields) for turn, fields in enumerate(order) if limit.field in fields)
    return limit.level, turn, tres_order(limit.tres), fields.index(limit.field)


# In the scheduler


class _Case(NamedTuple):
    policy: Effective
    usage: Usage
    job: Job
    place: Place


def _counted_minutes(case: _Case, limit: Limit, limits: Sequence[Limit]) -> int | None:
    """A job's time limit, as a limit counts it."""
    policy, usage, job, place = case
    if job.minutes is None:
        return 1 if limit.rule.is_budget else None  # a budget that is used up stops the shortest job too
    if not policy.has_flag(place.qos, "UsageFactorSafe"):
        return job.minutes
    factor = usage.factor(place.qos)
    minutes = int(job.minutes * factor)
    is_qos_wall = limit.field == "max_wall" and limit.level < OWN_LEVEL
    if is_qos_wall and any(other.field == "grp_wall" and other.holder == limit.holder for other in limits):
        return int(minutes * factor)  # Slurm multiplies it once for each of the two
    return minutes


def _breach(case: _Case, limit: Limit, asked: int) -> Breach | None:
    policy, usage, job, place = case
    rule, association = limit.rule, place.association
    wants_none = bool(limit.tres) and not asked
    if rule.is_budget and "safe" not in policy.enforced:
        is_exceeded = not wants_none and not limit.amount
    else:
        is_exceeded = _exceeds(limit, asked) or (rule.is_budget and not wants_none and not limit.amount)
    if is_exceeded:
        return Breach(limit, asked)
    is_free = rule.measure == TRES_MINUTES and not usage.factor(place.qos)
    if rule.among == ONE_JOB or wants_none or is_free:
        return None
    held, spent = usage.held(limit, association), usage.spent(limit)
    if rule.is_budget and (spent >= limit.amount or "safe" not in policy.enforced):
        return Breach(limit, asked, spent=spent) if spent >= limit.amount else None
    if rule.measure == TRES and limit.tres == "node":
        asked = _further_nodes(job, usage.nodes(limit, association))
    return Breach(limit, asked, held, spent) if asked and asked + held + spent > limit.amount else None


def _further_nodes(job: Job, in_use: set[str]) -> int:
    """The fewest that a job adds to those that count already. Where it does not name its nodes, it may need more."""
    named = set(job.node_names)
    unnamed = max(job.tres.get("node", 1) - len(named), 0)
    return len(named - in_use) + max(unnamed - len(in_use - named), 0)


def _turn_in_scheduler(breach: Breach) -> tuple[object, ...]:
    limit = breach.limit
    return limit.rule not in BEFORE_NODES, limit.level, RULES.index(limit.rule), tres_order(limit.tres)


def _most_nodes(case: _Case, limits: Sequence[Limit]) -> Limit | None:
    """The one limit with which Slurm compares a job's number of nodes before it picks them."""
    on_nodes = [limit for limit in limits if limit.tres == "node" and limit.rule.name in _ON_NUMBER_OF_NODES]
    of_qos = [limit for limit in on_nodes if limit.level < OWN_LEVEL]
    of_qos.sort(key=lambda limit: _ON_NUMBER_OF_NODES.index(limit.field))
    lowest = min(of_qos, key=lambda limit: limit.amount, default=None)
    skipped = "max_tres_per_job" if any(limit.field != "grp_tres" for limit in of_qos) else ""
    others = [limit for limit in on_nodes if limit.level >= OWN_LEVEL and limit.field != skipped]
    last_level = None  # it looks no further up than to the first group limit that is lower
    for limit in sorted(others, key=lambda limit: (limit.level, limit.field != "grp_tres")):
        seen = _with_first_factor_only(case, limit)
        if last_level in (None, limit.level) and (lowest is None or seen.amount < lowest.amount):
            lowest, last_level = seen, limit.level if limit.field == "grp_tres" else last_level
    return lowest


def _with_first_factor_only(case: _Case, limit: Limit) -> Limit:
    """In this one check, Slurm overlooks the LimitFactor of the second QOS."""
    state = case.policy.state
    first = case.policy.qos_in_force(case.place.partition, case.place.qos)[0]
    if state.get(first, {}).get("limit_factor"):
        return limit
    return limit._replace(amount=numbers(state[limit.holder][limit.field])["node"], factor=1.0)
