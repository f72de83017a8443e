"""Warnings. Each has a stable name, by which an inventory can acknowledge it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from .errors import Path
from .names import lower
from .objects import Key

# Released names stay. A feature has its own in its Variable.
NAMES = {
    "account_in_partition": "A removed account stands in a partition's AllowAccounts or DenyAccounts.",
    "accounts_not_enforced": "AccountingStorageEnforce lacks `associations`.",
    "allocation_ends": "An allocation with hours left ends within two weeks.",
    "allocation_gone_around": "A temporary entry gives another QOS to somebody under an allocation.",
    "allocation_hidden": "A partition's QOS replaces an allocation's budget.",
    "allocation_hides": "An allocation's budget replaces another.",
    "allocation_jobs_not_moved": "Pending jobs could not be moved to an allocation.",
    "allocation_kills_jobs": "Slurm ends running jobs when an allocation runs out.",
    "allocation_not_enforced": "The cluster's settings keep an allocation from running out.",
    "allocation_reset": "PriorityUsageResetPeriod fills an allocation up again within its period.",
    "allocation_spent": "An allocation is nine tenths spent, or more.",
    "ambiguous_time": "A number may be what YAML made of an unquoted time.",
    "binary_unit": "A count has a unit such as M, which Slurm reads as a power of 1024.",
    "budget_decays": "A budget's counter decays, so it limits recent use and not the total.",
    "budget_not_counted": "Slurm counts no usage, so a budget is never used up.",
    "deny_qos_ignored": "A partition has both AllowQos and DenyQos.",
    "empty_list": "An empty list means the same as `unset`.",
    "entry_over": "A temporary entry or an allocation is over, and can be deleted.",
    "hand_edit_ended": "A field that a dated entry had set goes back, although somebody else has changed it.",
    "hand_edit_stays": "A field is no longer declared, but stays as somebody else has set it.",
    "hidden_limit": "A QOS replaces a limit of an association or an account.",
    "ledger_closed_in_future": "ledger_closed_before makes even new entries final.",
    "ledger_entry_lost": "Slurm no longer holds what an entry has applied.",
    "ledger_falls_short": "An entry moves less than it says.",
    "ledger_method_limit": "An entry with method limit does not move fairshare.",
    "limit_ignored": "Slurm stores a limit, but does not enforce it.",
    "limits_not_enforced": "AccountingStorageEnforce lacks `limits`.",
    "login_not_loaded": "A login was made after its association, and slurmctld does not know it yet.",
    "memory_without_unit": "A small amount of memory has no unit, and so is in MB.",
    "minutes_and_seconds": "A time with one colon is minutes and seconds.",
    "newer_slurm": "Slurm is newer than any release that the collection knows.",
    "no_deny_on_limit": "A job that is too large for a QOS waits for ever, instead of being refused.",
    "no_login": "A user has no Unix login on the controller.",
    "no_preemption": "PreemptType makes a preempt list or a partition's preempt_mode idle.",
    "no_priority_weight": "slurm.conf gives a priority or a share no weight.",
    "normal_removed": "The QOS normal is removed.",
    "not_templated": "Your own template of slurm.conf lacks what the plan needs.",
    "overridden_variable": "One group's or host's variable replaces the same section of another.",
    "part_limits_not_enforced": "A job that a partition excludes waits for ever, instead of being refused.",
    "qos_not_enforced": "AccountingStorageEnforce lacks `qos`.",
    "reconfigure_side_effect": "The reconfigure loads or drops more than the plan lists.",
    "reference_gone": "A value cannot be put back whole, since an object that it named is gone.",
    "renamed_for_others": "A renamed user stands in the inventory of another owner too.",
    "replaced_by_partition": "A partition's QOS replaces a limit of the job's QOS.",
    "reservation_over": "A declared reservation is over, and is not made again.",
    "restart_changes_qos": "A restart of slurmctld moves running jobs to another QOS of their list.",
    "slurmd_not_reloaded": "A slurmd was not seen to load the new slurm.conf.",
    "threshold_not_enforced": "A usage_threshold lacks the flag that switches it on.",
    "typed_gres": "A job that names no type gets around a limit on one type of a GRES.",
    "unknown_partition": "An association is on a partition that does not exist.",
    "unknown_value_lost": "An object loses a value of a newer Slurm.",
}


class Notice(NamedTuple):
    """The control node turns the path into a file and a line."""

    name: str
    path: Path
    message: str
    about: tuple[str, ...] = ()  # the OBJECT of NAME:OBJECT can be any of these

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> Notice:
        return cls(row["name"], tuple(row["path"]), row["message"], tuple(row["about"]))


def names_of(key: Key) -> tuple[str, ...]:
    """An association goes by its account and by its user."""
    return (key.name, key.user) if key.user else (key.name,)


class Acknowledged:
    def __init__(self, given: Collection[str] = ()) -> None:
        """Each is NAME, or NAME:OBJECT."""
        self._given = {lower(word) for word in given}

    def covers(self, name: str, about: Iterable[str]) -> bool:
        if not self._given:
            return False
        return name in self._given or any(f"{name}:{lower(word)}" in self._given for word in about)

    def rest_of(self, notices: Iterable[Notice]) -> list[Notice]:
        return [notice for notice in notices if not self.covers(notice.name, notice.about)]
