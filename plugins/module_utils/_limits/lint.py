"""Warnings for declared policy that would do nothing, or not what it seems to. One warning for each cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from .._model.cluster import Facts, visible
from .._model.declared import Declared
from .._model.errors import Problem, listed, suggestion
from .._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS, Key, State, Values
from .._model.releases import NEWER_THAN_KNOWN, NEWEST_KNOWN, release
from .._model.tres import amounts
from .._model.values import items
from .effective import admits

_SIZE_LIMITS = (
    "max_tres_per_job",
    "max_tres_per_node",
    "max_tres_per_user",
    "max_tres_per_account",
    "max_tres_mins_per_job",
    "min_tres_per_job",
    "grp_tres",
    "max_wall",
)


def lint(declared: Declared, target: State, facts: Facts, without_login: Collection[str]) -> list[Problem]:
    rules = _Rules(target, facts, without_login)
    # Cause: the objects that it concerns, each with its first such field.
    found: defaultdict[str, dict[Key, str]] = defaultdict(dict)
    for key, values in declared.present.items():
        for name, cause in rules.causes(key, values):
            found[cause].setdefault(key, name)
    warnings = []
    for cause, fields in found.items():
        first = next(iter(fields))
        warnings.append(Problem(declared.path(first, fields[first]), f"{cause} This concerns {listed(fields, 5)}."))
    if NEWER_THAN_KNOWN.holds_on(facts.version):
        message = (
            f"Slurm {release(facts.version)} is newer than {release(NEWEST_KNOWN)}, the newest that this collection "
            "knows. Each change is read back as usual, but fields that are new in Slurm are neither managed nor "
            "restored with a removed object. Look for a newer hpc_policy.slurm."
        )
        warnings.append(Problem((), message))
    return warnings


def _is_limit(name: str) -> bool:
    return name.startswith(("grp_", "max_", "min_tres"))


class _Rules:
    def __init__(self, target: State, facts: Facts, without_login: Collection[str]) -> None:
        self.target = target
        self.facts = facts
        self.without_login = without_login
        self.enforced = facts.words("AccountingStorageEnforce")
        self.partitions = {key.name: visible(values) for key, values in target.items() if key.kind == PARTITION}
        self.lower_partitions = {name.lower() for name in self.partitions}

    def causes(self, key: Key, values: Values) -> Iterator[tuple[str, str]]:
        """The field, and why it does nothing."""
        for name, value in values.items():
            if value:
                yield from ((name, cause) for cause in self._of_field(key, name))
        if key.kind == ASSOCIATION and key.partition and key.partition not in self.lower_partitions:
            hint = suggestion(key.partition, self.partitions)
            yield "", f"There is no partition {key.partition}, so no job can use an association on it.{hint}"
        if key.kind == ASSOCIATION and key.user in self.without_login:
            yield "", "A user who has no Unix login on the controller cannot submit jobs. Check the spelling."

    def _of_field(self, key: Key, name: str) -> Iterator[str]:
        if key.kind == PARTITION:
            yield from self._partition(key, name)
        elif key.kind not in (QOS, ACCOUNT, ASSOCIATION):
            return
        elif _is_limit(name) and "limits" not in self.enforced:
            yield "Slurm applies no limits until AccountingStorageEnforce has `limits`."
        elif key.kind == QOS:
            yield from self._qos(key, name)
        else:
            yield from self._association(name)

    def _weightless(self, setting: str) -> Iterator[str]:
        if not self.facts.counts_usage:
            yield "Priorities and shares do nothing until PriorityType is priority/multifactor."
        elif self.facts.words(setting) == {"0"}:
            yield f"{setting} is 0, so this does not change the priority of any job."

    def _qos(self, key: Key, name: str) -> Iterator[str]:
        flags = items(self.target[key].get("flags", ""))
        if name == "priority":
            yield from self._weightless("PriorityWeightQOS")
        if name == "preempt" and "preempt/qos" not in self.facts.words("PreemptType"):
            yield "A preempt list does nothing until PreemptType is preempt/qos."
        if name in _SIZE_LIMITS and "DenyOnLimit" not in flags:
            yield "Without the flag DenyOnLimit, a job that is too large for a QOS is accepted and waits for ever."
        if _is_limit(name) and "OverPartQOS" not in flags:
            yield from self._replaced_by_partitions(key, name)

    def _replaced_by_partitions(self, key: Key, name: str) -> Iterator[str]:
        for partition, rules in self.partitions.items():
            other = rules.get("qos", key.name)
            theirs = self.target.get(Key(QOS, other), {}).get(name)
            if not theirs or other == key.name or not admits(rules, key.name):
                continue
            is_tres = "=" in theirs
            if not is_tres or amounts(theirs).keys() & amounts(self.target[key][name]).keys():
                yield f"In partition {partition}, {name} of its QOS {other} replaces that of a QOS without OverPartQOS."

    def _association(self, name: str) -> Iterator[str]:
        if name == "priority":
            yield from self._weightless("PriorityWeightAssoc")
        if name == "fairshare":
            yield from self._weightless("PriorityWeightFairShare")
        if name == "qos" and "qos" not in self.enforced:
            yield "Every user may use every QOS until AccountingStorageEnforce has `qos`."

    def _partition(self, key: Key, name: str) -> Iterator[str]:
        if name == "deny_qos" and "allow_qos" in self.target[key]:
            yield "Slurm ignores the DenyQos of a partition that has AllowQos. Take the QOS out of allow_qos instead."
        elif name != "qos" and self.facts.words("EnforcePartLimits") == {"no"}:
            yield "With EnforcePartLimits=NO, a job whose QOS a partition excludes is accepted and waits for ever."
