"""Whether a policy lets a job start at all, however empty the cluster is. It follows Slurm's acct_policy.c."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from .._model.cluster import Facts, Job, visible
from .._model.names import lower
from .._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS, ROOT, USER, Key, State, Values
from .._model.probes import Probe
from .._model.tree import Access, all_access, ancestors
from .._model.tres import amounts, with_unit
from .._model.values import items, seconds

# What of a job a limit is compared with.
_JOBS, _MINUTES, _TRES, _TRES_PER_NODE, _TRES_MINUTES = "jobs", "minutes", "tres", "tres per node", "tres minutes"


class _Limit(NamedTuple):
    of_qos: str  # the field of a QOS
    of_association: str  # the field that it replaces, if an association has one
    measure: str


_RUN_LIMITS = (
    _Limit("max_wall", "max_wall", _MINUTES),
    _Limit("max_tres_per_job", "max_tres_per_job", _TRES),
    _Limit("max_tres_per_node", "max_tres_per_node", _TRES_PER_NODE),
    _Limit("max_tres_mins_per_job", "max_tres_mins_per_job", _TRES_MINUTES),
    _Limit("max_tres_per_user", "", _TRES),
    _Limit("max_tres_per_account", "", _TRES),
    _Limit("max_tres_run_mins_per_user", "", _TRES_MINUTES),
    _Limit("max_tres_run_mins_per_account", "", _TRES_MINUTES),
    _Limit("min_tres_per_job", "", _TRES),
    _Limit("grp_tres", "grp_tres", _TRES),
    _Limit("grp_tres_run_mins", "grp_tres_run_mins", _TRES_MINUTES),
    _Limit("grp_jobs", "grp_jobs", _JOBS),
    _Limit("max_jobs_per_user", "max_jobs", _JOBS),
    _Limit("max_jobs_per_account", "", _JOBS),
)
_RUN_AND_SUBMIT_LIMITS = (
    *_RUN_LIMITS,
    _Limit("grp_submit_jobs", "grp_submit_jobs", _JOBS),
    _Limit("max_submit_jobs_per_user", "max_submit_jobs", _JOBS),
    _Limit("max_submit_jobs_per_account", "", _JOBS),
)
_SCALED_BY_LIMIT_FACTOR = ("grp_tres", "max_tres_per_job", "max_tres_per_node")


def admits(partition: Values, qos: str) -> bool:
    """`partition` has the values that slurmctld shows."""
    is_allowed = "allow_qos" not in partition or qos in items(partition["allow_qos"])
    return is_allowed and qos not in items(partition.get("deny_qos", ""))


class Admission:
    def __init__(self, state: State, facts: Facts) -> None:
        self.state = state
        self.access = dict(all_access(state, ROOT))
        self.partitions = {key.name: visible(values) for key, values in state.items() if key.kind == PARTITION}
        self._enforced = facts.words("AccountingStorageEnforce")
        self._above = cache(lambda account: [account, *ancestors(state, account)])

    def obstacle(self, job: Job, association: Key) -> str:
        """Why a job can start in none of its partitions with none of its QOS. Empty if it can start."""
        reasons = []
        for partition in job.partitions:
            for qos in job.qos:
                reasons.append(self._obstacle_in(job, association, partition, qos, _RUN_LIMITS))
        return reasons[0] if reasons and all(reasons) else ""

    def probe_obstacle(self, probe: Probe, partition: str) -> str:
        """The same for a probe that Slurm has accepted into a partition."""
        user = probe.user if Key(USER, probe.user) in self.state else lower(probe.user)
        account = lower(probe.request.get("account") or self.state.get(Key(USER, user), {}).get("default_account", ""))
        specific = Key(ASSOCIATION, account, user, lower(partition))
        association = specific if specific in self.state else specific._replace(partition="")
        allowed, default = self.access.get(association, Access())
        usual_qos = default or (min(allowed) if len(allowed) == 1 else "normal")
        job = Job(
            id="",
            association="",
            user=user,
            account=account,
            partitions=tuple(items(probe.request.get("partition", partition))),
            qos=tuple(items(lower(probe.request.get("qos", usual_qos)))),
            pending=True,
            minutes=probe.minutes,
            tres=probe.tres,
        )
        return self.obstacle(job, association)

    def is_usable(self, association: Key) -> bool:
        """Whether any job at all can be submitted and run under an association."""
        smallest = Job("", "", association.user, association.name, partitions=(), qos=(), pending=True)
        choices = self.access[association].allowed if "qos" in self._enforced else ("normal",)
        for partition in self.partitions:
            if not self._serves(association, partition):
                continue
            for qos in choices:
                if not self._obstacle_in(smallest, association, partition, qos, _RUN_AND_SUBMIT_LIMITS):
                    return True
        return False

    def closed(self, association: Key, partition: str, qos: str) -> str:
        """Why an association may not use a QOS in a partition."""
        if Key(QOS, qos) not in self.state:
            return f"QOS {qos} is removed"
        if "qos" in self._enforced and association in self.access and qos not in self.access[association].allowed:
            return f"QOS {qos} is withdrawn from {association}"
        if not admits(self.partitions.get(partition, {}), qos):
            return f"partition {partition} does not admit QOS {qos}"
        return ""

    def qos_in_force(self, partition: str, qos: str) -> list[Key]:
        """The QOS whose limits apply to a job. Where both set a limit, the first wins."""
        own, shared = Key(QOS, qos), Key(QOS, self.partitions.get(partition, {}).get("qos", qos))
        over = "OverPartQOS" in items(self.state.get(own, {}).get("flags", ""))
        return list(dict.fromkeys([own, shared] if over else [shared, own]))

    def chain(self, association: Key) -> list[Key]:
        """An association, and the accounts above it."""
        return [association, *self._above(Key(ACCOUNT, association.name))]

    def _serves(self, association: Key, partition: str) -> bool:
        """An association without a partition serves those on which the user has none of their own."""
        if association.partition:
            return association.partition == partition.lower()
        return association._replace(partition=partition.lower()) not in self.state

    def _obstacle_in(self, job: Job, association: Key, partition: str, qos: str, limits: Sequence[_Limit]) -> str:
        reason = self.closed(association, partition, qos)
        if reason or "limits" not in self._enforced:
            return reason
        in_force, chain = self.qos_in_force(partition, qos), self.chain(association)
        factor = self._limit_factor(in_force)
        for limit in limits:
            holders = [(key, limit.of_qos) for key in in_force]
            if limit.of_association:
                holders += [(key, limit.of_association) for key in chain]
            reason = self._breach(job, limit, holders, factor)
            if reason:
                return reason
        return ""

    def _limit_factor(self, in_force: Sequence[Key]) -> float:
        for key in in_force:
            factor = self.state.get(key, {}).get("limit_factor")
            if factor:
                return float(factor)
        return 1.0

    def _breach(self, job: Job, limit: _Limit, holders: list[tuple[Key, str]], factor: float) -> str:
        """How a job goes against one limit. `holders` has each object that may set it, with its field for that."""
        for key, field, tres, stored in self._binding(holders):
            is_scaled = key.kind != QOS and field in _SCALED_BY_LIMIT_FACTOR
            bound = int(stored * factor) if is_scaled else stored
            asked = _asked(job, limit.measure, tres)
            if asked is None:
                continue
            fits = asked >= bound if field == "min_tres_per_job" else asked <= bound
            if fits:
                continue
            if not tres:
                return f"{field} of {key} is {self.state[key][field]}"
            return f"{field} of {key} is {tres}={with_unit(tres, bound)}, and it needs {with_unit(tres, asked)}"
        return ""

    def _binding(self, holders: list[tuple[Key, str]]) -> Iterator[tuple[Key, str, str, int]]:
        """For each TRES the first limit that is set. The group limits of associations apply on every level."""
        settled = set()
        for key, field in holders:
            for tres, limit in _numbers(self.state.get(key, {}), field).items():
                if tres not in settled:
                    yield key, field, tres, limit
                    if key.kind not in (ACCOUNT, ASSOCIATION) or not field.startswith("grp_"):
                        settled.add(tres)


def _numbers(values: Values, field: str) -> dict[str, int]:
    """A limit by TRES. A count, or a time in minutes, stands under the empty name."""
    value = values.get(field)
    if not value:
        return {}
    if "=" in value:
        return amounts(value)
    return {"": seconds(value) // 60 if ":" in value else int(value)}


def _asked(job: Job, measure: str, tres: str) -> int | None:
    if measure == _JOBS:
        return 1
    if measure == _MINUTES:
        return job.minutes
    if not job.tres:
        return None
    count = job.tres.get(tres, 0)
    if measure == _TRES_PER_NODE:
        return count // max(job.tres.get("node", 1), 1)
    if measure == _TRES_MINUTES:
        return None if job.minutes is None else count * job.minutes
    return count
