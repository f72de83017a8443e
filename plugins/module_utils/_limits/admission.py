"""Whether a policy lets a job start at all, however empty the cluster is. It follows Slurm's acct_policy.c."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache

from .._model.cluster import Facts, Job, visible
from .._model.names import lower
from .._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS, ROOT, USER, Key, State, Values
from .._model.probes import Probe
from .._model.tree import Access, all_access, ancestors
from .._model.tres import amounts, with_unit
from .._model.values import items, seconds

# A QOS's limit: the association's limit that it replaces, and what of the job it is compared with.
_LIMITS = {
    "max_wall": ("max_wall", "minutes"),
    "max_tres_per_job": ("max_tres_per_job", "tres"),
    "max_tres_per_node": ("max_tres_per_node", "tres per node"),
    "max_tres_mins_per_job": ("max_tres_mins_per_job", "tres minutes"),
    "max_tres_per_user": ("", "tres"),
    "max_tres_per_account": ("", "tres"),
    "max_tres_run_mins_per_user": ("", "tres minutes"),
    "max_tres_run_mins_per_account": ("", "tres minutes"),
    "min_tres_per_job": ("", "tres"),
    "grp_tres": ("grp_tres", "tres"),
    "grp_tres_run_mins": ("grp_tres_run_mins", "tres minutes"),
    "grp_jobs": ("grp_jobs", "jobs"),
    "max_jobs_per_user": ("max_jobs", "jobs"),
    "max_jobs_per_account": ("", "jobs"),
}
_SUBMIT_LIMITS = {
    "grp_submit_jobs": ("grp_submit_jobs", "jobs"),
    "max_submit_jobs_per_user": ("max_submit_jobs", "jobs"),
    "max_submit_jobs_per_account": ("", "jobs"),
}
_SCALED_BY_LIMIT_FACTOR = ("grp_tres", "max_tres_per_job", "max_tres_per_node")


class Admission:
    def __init__(self, state: State, facts: Facts) -> None:
        self.state = state
        self.access = dict(all_access(state, ROOT))
        self.partitions = {key.name: visible(values) for key, values in state.items() if key.kind == PARTITION}
        self._enforced = facts.words("AccountingStorageEnforce")
        self._above = cache(lambda account: [account, *ancestors(state, account)])

    def obstacle(self, job: Job, association: Key) -> str:
        """Why a job can start in none of its partitions with none of its QOS. Empty if it can start."""
        reasons = [
            self.closed(association, partition, qos) or self._over_limit(job, association, partition, qos, _LIMITS)
            for partition in job.partitions
            for qos in job.qos
        ]
        return reasons[0] if reasons and all(reasons) else ""

    def probe_obstacle(self, probe: Probe, partition: str) -> str:
        """The same for a probe that Slurm has accepted into a partition."""
        user = probe.user if Key(USER, probe.user) in self.state else lower(probe.user)
        account = lower(probe.request.get("account") or self.state.get(Key(USER, user), {}).get("default_account", ""))
        specific = Key(ASSOCIATION, account, user, lower(partition))
        association = specific if specific in self.state else specific._replace(partition="")
        allowed, default = self.access.get(association, Access())
        usual = default or (min(allowed) if len(allowed) == 1 else "normal")
        qos = tuple(items(lower(probe.request.get("qos", usual))))
        partitions = tuple(items(probe.request.get("partition", partition)))
        return self.obstacle(Job("", "", user, account, partitions, qos, True, probe.minutes, probe.tres), association)

    def is_usable(self, association: Key) -> bool:
        """Whether any job at all can be submitted and run under an association."""
        smallest = Job("", "", association.user, association.name, (), (), True)
        partitions = [
            name
            for name in self.partitions
            if name.lower() == association.partition
            or not (association.partition or association._replace(partition=name.lower()) in self.state)
        ]
        return any(
            not self.closed(association, partition, qos)
            and not self._over_limit(smallest, association, partition, qos, {**_LIMITS, **_SUBMIT_LIMITS})
            for partition in partitions
            for qos in (self.access[association].allowed if "qos" in self._enforced else ("normal",))
        )

    def closed(self, association: Key, partition: str, qos: str) -> str:
        """Why an association may not use a QOS in a partition."""
        rules = self.partitions.get(partition, {})
        if Key(QOS, qos) not in self.state:
            return f"QOS {qos} is removed"
        if "qos" in self._enforced and association in self.access and qos not in self.access[association].allowed:
            return f"QOS {qos} is withdrawn from {association}"
        if qos in items(rules.get("deny_qos", "")) or qos not in items(rules.get("allow_qos", qos)):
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

    def _over_limit(
        self, job: Job, association: Key, partition: str, qos: str, limits: Mapping[str, tuple[str, str]]
    ) -> str:
        if "limits" not in self._enforced:
            return ""
        in_force = self.qos_in_force(partition, qos)
        factor = float(next(filter(None, (self.state.get(key, {}).get("limit_factor") for key in in_force)), 1))
        for name, (replaced, measure) in limits.items():
            holders = [(key, name) for key in in_force] + [
                (key, replaced) for key in self.chain(association) if replaced
            ]
            for key, field, tres, limit in self._binding(holders):
                if key.kind != QOS and field in _SCALED_BY_LIMIT_FACTOR:
                    limit = int(limit * factor)
                asked = _asked(job, measure, tres)
                if asked is not None and (asked < limit if name == "min_tres_per_job" else asked > limit):
                    if not tres:
                        return f"{field} of {key} is {self.state[key][field]}"
                    return f"{field} of {key} is {tres}={with_unit(tres, limit)}, and it needs {with_unit(tres, asked)}"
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
    value = values.get(field)
    if not value:
        return {}
    if "=" in value:
        return amounts(value)
    return {"": seconds(value) // 60 if ":" in value else int(value)}


def _asked(job: Job, measure: str, tres: str) -> int | None:
    if measure == "jobs":
        return 1
    if measure == "minutes":
        return job.minutes
    if not job.tres:
        return None
    count = job.tres.get(tres, 0)
    if measure == "tres per node":
        return count // max(job.tres.get("node", 1), 1)
    if measure == "tres minutes":
        return None if job.minutes is None else count * job.minutes
    return count
