"""What the policy means for a user or an account."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..module_utils._kinds.registry import ON_DEMAND_KINDS
from ..module_utils._ledger.questions import JOURNAL
from ..module_utils._limits import rules
from ..module_utils._limits.binding import Reach, lowest
from ..module_utils._limits.effective import Effective, Limit, Open, Place, as_running, members_by
from ..module_utils._limits.places import in_words
from ..module_utils._limits.usage import Queue, Usage, with_associations
from ..module_utils._model.dates import stamp
from ..module_utils._model.errors import PolicyError, suggestion
from ..module_utils._model.generated import shared_name
from ..module_utils._model.names import lower
from ..module_utils._model.objects import ACCOUNT, ASSOCIATION, USER, Key
from ..module_utils._model.values import items
from ..module_utils._model.view import CONF_FILES, FAIRSHARE, JOBS, SPENT, View
from ..module_utils._slurm.conf.parsed import Conf
from ..module_utils._time.budgets import Balance
from .origins import Origins

Explanation = dict[str, Any]


@dataclass(frozen=True)
class Situation:
    """The policy as slurmctld has it, and what is using it."""

    view: View
    origins: Origins
    balances: Sequence[Balance] = ()  # of the inventory's allocations

    @cached_property
    def policy(self) -> Effective:
        return as_running(self.view, members_by(self.view))

    @cached_property
    def queue(self) -> Queue:
        return with_associations(self.view.ask(JOBS), self.view.live)

    @cached_property
    def usage(self) -> Usage:
        return Usage(self.policy, self.queue, lambda: self.view.ask(SPENT))

    def described(self, limit: Limit) -> Explanation:
        return {
            "field": limit.field,
            "tres": limit.tres,
            "value": limit.value,
            "limit_factor": limit.factor,
            "holder": str(limit.holder),
            "origin": self.origins.of_field(limit.holder, limit.field),
        }

    def named(self, kind: str, name: str) -> Key:
        """Raises PolicyError with the nearest names."""
        for key in (Key(kind, name), Key(kind, lower(name))):
            if key in self.policy.state:
                return key
        near = suggestion(name, [key.name for key in self.policy.state if key.kind == kind], most=3)
        raise PolicyError(f"Cluster {self.view.facts.cluster} has no {kind} {name}.{near or ' Check the spelling.'}")


def explain_user(situation: Situation, name: str) -> Explanation:
    user, state = situation.named(USER, name), situation.policy.state
    associations = sorted(situation.policy.associations_by_user.get(user.name, ()))
    accounts = [key for key, values in state.items() if user.name in items(values.get("coordinators", ""))]
    return {
        "name": user.name,
        "default_account": state[user].get("default_account", ""),
        "admin_level": state[user].get("admin_level", ""),
        "coordinator_of": sorted(key.name for key in accounts),
        "associations": [_association(situation, key) for key in associations],
        "allocations": _allocations(situation, associations),
        "ledger": _ledger(situation.view, associations),
    }


def explain_account(situation: Situation, name: str) -> Explanation:
    """Its limits are those of a user who has none of their own."""
    account, state = situation.named(ACCOUNT, name), situation.policy.state
    members = [key for key in state if key.kind == ASSOCIATION and key.name == account.name]
    return {
        "name": account.name,
        "parent": state[account].get("parent", ""),
        "coordinators": items(state[account].get("coordinators", "")),
        "users": sorted({key.user for key in members}),
        "associations": [_association(situation, account)],
        "allocations": _allocations(situation, [account]),
        "ledger": _ledger(situation.view, [account, *members]),
    }


def _association(situation: Situation, key: Key) -> Explanation:
    policy, view = situation.policy, situation.view
    share = view.ask(FAIRSHARE).get(key) if view.facts.counts_usage else None
    # Places that have other QOS in force may still have the same limits.
    alike: dict[tuple[Limit, ...], list[tuple[str, str]]] = {}
    for pairs in policy.with_alike_limits(_worth_showing(situation, key)):
        limits = tuple(limit._replace(level=0) for limit in policy.limits(Place(key, *pairs[0])))
        alike.setdefault(limits, []).extend(pairs)
    return {
        "account": key.name,
        "partition": key.partition,
        "origin": situation.origins.of_object(key),
        "default_qos": policy.default_qos(key),
        "fairshare": share._asdict() if share else None,
        "places": [_places(situation, key, pairs) for pairs in alike.values()],
        "open_to": [
            {**other.describe(), "text": text, "origin": situation.origins.of_object(other)}
            for kind in ON_DEMAND_KINDS.values()
            for other, text in kind.open_to(key, view)
        ],
    }


def _worth_showing(situation: Situation, key: Key) -> Open:
    """A partition may have a generated one for each node. The first stands for those that have no job of theirs."""
    busy = {job.partitions[0] for job, whose in situation.queue if whose == key and not job.pending}
    generated = Conf.of(situation.view.ask(CONF_FILES)).generated
    first = {shared_name(name): name for name in sorted(generated, reverse=True)}
    shown = {*busy, *first.values(), *(situation.policy.partitions.keys() - generated.keys())}
    return frozenset(pair for pair in situation.policy.open_to(key) if pair[0] in shown)


def _places(situation: Situation, key: Key, pairs: Sequence[tuple[str, str]]) -> Explanation:
    policy = situation.policy
    limits = policy.limits(Place(key, *pairs[0]))
    reach = Reach.of(policy, key) if key.user else Reach((), is_only=False)
    rows = []
    for limit in sorted(limits, key=lambda limit: (limit.rule.name, limit.tres, limit.level)):
        cap = lowest(limit, limits, reach)
        rows.append(
            {
                **situation.described(limit),
                **_used(situation.usage, limit, key),
                "hides": [situation.described(hidden) for hidden in limit.hides],
                "reached_first": situation.described(cap) if cap and cap.amount < limit.amount else None,
            }
        )
    return {
        "where": in_words(pairs, policy.partitions),
        "open": [_open(policy, *pair) for pair in sorted(pairs)],
        "limits": rows,
    }


def _open(policy: Effective, partition: str, qos: str) -> Explanation:
    max_time = next((limit.value for limit in policy.max_time(partition, qos)), None)
    return {"partition": partition, "qos": qos, "max_time": max_time}


def _used(usage: Usage, limit: Limit, key: Key) -> Explanation:
    """Nothing is used of a limit on one job. Nor, where an account is asked about, of one on each user."""
    is_for_each_user = not key.user and limit.rule.among == rules.USER
    if limit.rule.among == rules.ONE_JOB or is_for_each_user:
        return {"used": None, "jobs": []}
    amount = usage.spent(limit) if limit.rule.is_budget else usage.held(limit, key)
    return {"used": limit.shown(amount), "jobs": [job.id for job in usage.jobs(limit, key)]}


def _allocations(situation: Situation, keys: Sequence[Key]) -> list[Explanation]:
    accounts = {account for key in keys for account in situation.policy.chain(key)}
    return [
        {**balance.to_json(), "warnings": [warning.message for warning in balance.warnings()]}
        for balance in situation.balances
        if balance.allocation.account in accounts
    ]


def _ledger(view: View, keys: Sequence[Key]) -> list[Explanation]:
    wanted = {key._replace(partition="") for key in keys}
    rows = []
    for posting in view.ask(JOURNAL).postings():
        entry = posting.entry
        if posting.applied and posting.whose._replace(partition="") in wanted:
            rows.append(
                {
                    "id": entry.id,
                    "kind": posting.kind,
                    "method": entry.method,
                    "for": f"job {entry.job}" if entry.job else str(posting.whose),
                    "applied_at": stamp(max(booking.at for booking in posting.applied.values())),
                    "reason": entry.reason,
                    "arithmetic": list(posting.arithmetic),
                }
            )
    return sorted(rows, key=lambda row: (row["applied_at"], row["id"]))
