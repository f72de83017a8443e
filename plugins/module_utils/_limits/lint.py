"""Warnings for declared policy that would do nothing, or not what it seems to. One warning for each cause."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from .._model.declared import Declared
from .._model.errors import listed, suggestion
from .._model.notices import Acknowledged, Notice, names_of
from .._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS, Key, Values
from .._model.releases import NEWER_THAN_KNOWN, NEWEST_KNOWN, release
from .._model.values import items
from .effective import Effective, numbers
from .hidden import HiddenLimits
from .rules import OF_QOS

LOGIN_NOT_LOADED = (
    "slurmctld refuses the jobs of a user whose login was made after their association, until it loads its users "
    "again. Run `scontrol reconfigure`, or before Slurm 23.11 restart slurmctld."
)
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
_EXCLUDING = ("allow_qos", "deny_qos", "allow_accounts", "deny_accounts", "max_time", "min_nodes", "max_nodes")
_BUDGETS = ("grp_tres_mins", "grp_wall")

_Cause = tuple[str, str]  # a warning's name, and its text


class Logins(NamedTuple):
    """Of the declared users."""

    missing: Collection[str] = ()
    not_loaded: Collection[str] = ()  # they have one, but slurmctld does not know it


def lint(declared: Declared, policy: Effective, logins: Logins, acknowledged: Acknowledged) -> list[Notice]:
    """`policy` is the one that the plan leads to."""
    rules = _Rules(policy, logins)
    # The objects that each cause concerns, each with its first such field.
    found: defaultdict[_Cause, dict[Key, str]] = defaultdict(dict)
    for key, values in declared.present.items():
        for field, cause in rules.causes(key, values):
            if not acknowledged.covers(cause[0], names_of(key)):
                found[cause].setdefault(key, field)
    warnings = []
    for (name, text), fields in found.items():
        first = next(iter(fields))
        warnings.append(Notice(name, declared.path(first, fields[first]), f"{text} This concerns {listed(fields, 5)}."))
    version = policy.facts.version
    if NEWER_THAN_KNOWN.holds_on(version):
        message = (
            f"Slurm {release(version)} is newer than {release(NEWEST_KNOWN)}, the newest that this collection "
            "knows. Each change is read back as usual, but fields that are new in Slurm are neither managed nor "
            "restored with a removed object. Look for a newer hpc_policy.slurm."
        )
        warnings.append(Notice("newer_slurm", (), message))
    return warnings


def accounts_left_in_partitions(removed: Collection[Key], policy: Effective) -> Iterator[Notice]:
    for setting, field in (("AllowAccounts", "allow_accounts"), ("DenyAccounts", "deny_accounts")):
        naming: defaultdict[str, list[str]] = defaultdict(list)
        for partition, values in policy.partitions.items():
            for account in items(values.get(field, "")):
                if Key(ACCOUNT, account) in removed:
                    naming[account].append(partition)
        for account, names in naming.items():
            message = (
                f"Account {account} is removed, but stays in {setting} of partition {listed(names)}, where it will "
                "count for any later account of that name. Take it out of slurm.conf."
            )
            yield Notice("account_in_partition", (), message, (account, *names))


def _is_limit(field: str) -> bool:
    return field.startswith(("grp_", "max_", "min_tres"))


class _Rules:
    def __init__(self, policy: Effective, logins: Logins) -> None:
        self.policy, self.facts, self.logins = policy, policy.facts, logins
        self.hidden = HiddenLimits(policy)
        self.lower_partitions = {name.lower() for name in policy.partitions}

    def causes(self, key: Key, values: Values) -> Iterator[tuple[str, _Cause]]:
        """Each with its field, if it has one."""
        for field, value in values.items():
            if value:
                yield from ((field, cause) for cause in self._of_field(key, field))
        if key.kind == ASSOCIATION:
            yield from (("", cause) for cause in self._of_association(key))

    def _of_association(self, key: Key) -> Iterator[_Cause]:
        if key.partition and key.partition not in self.lower_partitions:
            text = f"There is no partition {key.partition}, so no job can use an association on it."
            yield "unknown_partition", text + suggestion(key.partition, self.policy.partitions)
        if key.user in self.logins.missing:
            yield "no_login", "A user who has no Unix login on the controller cannot submit jobs. Check the spelling."
        if key.user in self.logins.not_loaded:
            yield "login_not_loaded", LOGIN_NOT_LOADED

    def _of_field(self, key: Key, field: str) -> Iterator[_Cause]:
        if key.kind == PARTITION:
            yield from self._field_of_partition(key, field)
        elif key.kind not in (QOS, ACCOUNT, ASSOCIATION):
            return
        elif not _is_limit(field):
            yield from self._other_field(key, field)
        elif "limits" not in self.policy.enforced:
            yield "limits_not_enforced", "Slurm applies no limits until AccountingStorageEnforce has `limits`."
        else:
            yield from self._limit(key, field)

    def _limit(self, key: Key, field: str) -> Iterator[_Cause]:
        if self._is_ignored(key, field):
            yield "limit_ignored", f"This release of Slurm stores {field}, but holds no job to it."
        if any(":" in tres for tres in numbers(self.policy.state[key].get(field, "")) if tres.startswith("gres/")):
            yield (
                "typed_gres",
                "A limit on one type of a GRES does not hold a job that asks for the GRES without a type.",
            )
        if field in _BUDGETS:
            yield from self._budget(key)
        if key.kind != QOS:
            yield from (("hidden_limit", text) for text in self.hidden.by_qos(key, field))
            return
        if field in _SIZE_LIMITS and not self.policy.has_flag(key.name, "DenyOnLimit"):
            text = "Without the flag DenyOnLimit, a job that is too large for a QOS is accepted and waits for ever."
            yield "no_deny_on_limit", text
        yield from (("replaced_by_partition", text) for text in self.hidden.by_partitions(key, field))

    def _is_ignored(self, key: Key, field: str) -> bool:
        if key.kind != QOS:
            return field == "max_tres_run_mins"
        return field in OF_QOS and not OF_QOS[field].needs.holds_on(self.facts.controller_version)

    def _budget(self, key: Key) -> Iterator[_Cause]:
        half_life = self.facts.config.get("prioritydecayhalflife", "")
        if not self.facts.counts_usage:
            yield "budget_not_counted", "No budget is ever used up until PriorityType is priority/multifactor."
        elif self.policy.decays(key):
            text = (
                f"What grp_tres_mins and grp_wall have counted halves in {half_life} (PriorityDecayHalfLife), so they "
                "limit recent use, and never run out for good. For a total, set them on a QOS with the flag NoDecay."
            )
            yield "budget_decays", text

    def _other_field(self, key: Key, field: str) -> Iterator[_Cause]:
        if field == "priority":
            yield from self._weightless("PriorityWeightQOS" if key.kind == QOS else "PriorityWeightAssoc")
        if field == "fairshare":
            yield from self._weightless("PriorityWeightFairShare")
        if field == "preempt" and "preempt/qos" not in self.facts.words("PreemptType"):
            yield "no_preemption", "A preempt list does nothing until PreemptType is preempt/qos."
        if field == "usage_threshold" and not self.policy.has_flag(key.name, "EnforceUsageThreshold"):
            yield "threshold_not_enforced", "usage_threshold does nothing without the flag EnforceUsageThreshold."
        if field == "qos" and "qos" not in self.policy.enforced:
            yield "qos_not_enforced", "Every user may use every QOS until AccountingStorageEnforce has `qos`."

    def _weightless(self, setting: str) -> Iterator[_Cause]:
        if not self.facts.counts_usage:
            yield "no_priority_weight", "Priorities and shares do nothing until PriorityType is priority/multifactor."
        elif self.facts.words(setting) == {"0"}:
            yield "no_priority_weight", f"{setting} is 0, so this does not change the priority of any job."

    def _field_of_partition(self, key: Key, field: str) -> Iterator[_Cause]:
        if field == "deny_qos" and "allow_qos" in self.policy.state[key]:
            text = "Slurm ignores the DenyQos of a partition that has AllowQos. Take the QOS out of allow_qos instead."
            yield "deny_qos_ignored", text
        elif field in _EXCLUDING and self.facts.words("EnforcePartLimits") == {"no"}:
            whose = "whose QOS" if field.endswith("_qos") else "that"
            text = f"With EnforcePartLimits=NO, a job {whose} a partition excludes is accepted and waits for ever."
            yield "part_limits_not_enforced", text
        if field.endswith("_accounts") and not self.facts.enforces_associations:
            text = "A partition's list of accounts keeps nobody out until AccountingStorageEnforce has `associations`."
            yield "accounts_not_enforced", text
        if field == "priority_job_factor":
            yield from self._weightless("PriorityWeightPartition")
        if field == "preempt_mode" and self.facts.words("PreemptType") <= {"preempt/none", "(null)", ""}:
            yield "no_preemption", "A partition's preempt_mode does nothing until PreemptType is set."
