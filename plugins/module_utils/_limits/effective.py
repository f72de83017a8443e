"""What is in force for an association, a partition and a QOS: who may use them, and under which limits.

It follows Slurm's acct_policy.c. Impact, warnings, probes and `explain` ask this, and have no such rules themselves.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, cached_property, partial
from typing import NamedTuple

from .._kinds.partition import visible
from .._model.cluster import Facts, Job
from .._model.names import lower
from .._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS, ROOT, USER, Key, State, Values
from .._model.releases import ACCOUNT_LISTS_NEED_ENFORCEMENT, PARTITIONS_ADMIT_SUBACCOUNTS
from .._model.tree import Access, all_access, ancestors
from .._model.tres import amounts, with_unit
from .._model.values import clock, items, seconds
from .._model.view import GROUP_MEMBERS, View
from .rules import ALL, MAX_TIME, OF_ASSOCIATION, OF_QOS, SCALED, TIME, TRES, TRES_PER_NODE, Rule

OWN_LEVEL = 2  # of an association. Its two QOS come before it, and the accounts above it afterwards.


class Limit(NamedTuple):
    """One amount that one object sets."""

    rule: Rule
    tres: str  # empty for a number of jobs, or for minutes
    amount: int
    holder: Key
    level: int = 0  # whose turn it is when Slurm looks at it; an inherited limit is on the association's own level
    factor: float = 1.0  # a QOS's LimitFactor, by which `amount` has been multiplied
    is_relative: bool = False  # `amount` is a percentage
    hides: tuple[Limit, ...] = ()  # the values that would count if this one were not set

    @property
    def field(self) -> str:
        return self.rule.name if self.holder.kind == QOS else self.rule.of_association

    def shown(self, amount: int) -> str:
        """An amount of what it counts, as an inventory has it."""
        return clock(60 * amount) if self.rule.measure == TIME else with_unit(self.tres, amount)

    @property
    def value(self) -> str:
        number = f"{self.amount}%" if self.is_relative else self.shown(self.amount)
        return f"{self.tres}={number}" if self.tres else number

    def __str__(self) -> str:
        scaled = f" with a limit_factor of {self.factor:g}" if self.factor != 1 else ""
        return f"{self.field} of {self.holder} is {self.value}{scaled}"


class Place(NamedTuple):
    """How a job is submitted. `association` may be an account too, and then stands for a user who sets nothing."""

    association: Key
    partition: str
    qos: str


Open = frozenset[tuple[str, str]]  # partitions, each with a QOS
Members = Callable[[str], Collection[str]]  # of a Unix group, in lower case


def admits(partition: Values, qos: str) -> bool:
    """`partition` has the values that slurmctld shows."""
    is_allowed = "allow_qos" not in partition or qos in items(partition["allow_qos"])
    return is_allowed and qos not in items(partition.get("deny_qos", ""))


def members_by(view: View) -> Members:
    @cache
    def members(group: str) -> Collection[str]:
        found = view.ask(GROUP_MEMBERS, group)
        return frozenset(map(lower, found or ()))

    return members


class Effective:
    def __init__(self, state: State, facts: Facts, members: Members | None = None) -> None:
        """Without `members`, a partition's allow_groups is taken to admit everybody."""
        self.state, self.facts, self.members = state, facts, members
        self.partitions = {key.name: visible(values) for key, values in state.items() if key.kind == PARTITION}
        self.enforced = facts.words("AccountingStorageEnforce")
        self._above = cache(lambda account: [account, *ancestors(state, account)])
        self._set_by = cache(lambda key: list(self._read_limits(key)))
        self._open: dict[object, Open] = {}

    @cached_property
    def access(self) -> dict[Key, Access]:
        return dict(all_access(self.state, ROOT))

    # Who may submit where

    def association(self, user: str, account: str, partition: str) -> Key:
        """The one that a job gets, which may not exist. Without an account, it is in the user's default."""
        user = user if Key(USER, user) in self.state else lower(user)
        account = lower(account or self.state.get(Key(USER, user), {}).get("default_account", ""))
        specific = Key(ASSOCIATION, account, user, lower(partition))
        return specific if specific in self.state else specific._replace(partition="")

    def default_qos(self, association: Key) -> str:
        allowed, default = self.access.get(association, Access())
        return default or (min(allowed) if len(allowed) == 1 else "normal")

    def partitions_of(self, association: Key) -> list[str]:
        """An association without a partition serves those on which the user has none of their own."""
        if association.partition:
            return [name for name in self.partitions if lower(name) == association.partition]
        return [name for name in self.partitions if association._replace(partition=lower(name)) not in self.state]

    def choices(self, association: Key) -> list[str]:
        """The QOS that an association may name."""
        if "qos" in self.enforced:
            return sorted(self.access[association].allowed)
        return self._all_qos

    @cached_property
    def _all_qos(self) -> list[str]:
        return sorted(key.name for key in self.state if key.kind == QOS)

    def places(self, association: Key) -> Iterator[Place]:
        """All that are open to an association."""
        return (Place(association, partition, qos) for partition, qos in sorted(self.open_to(association)))

    def open_to(self, association: Key) -> Open:
        """Most associations have the same, so each answer is worked out once."""
        own_partitions = self._own_partitions.get((association.name, association.user), ())
        account = association.name if self._restricts_accounts else ""
        alike = (
            self.access[association].allowed,
            association.partition,
            own_partitions,
            account,
            self._barred(association.user),
        )
        if alike not in self._open:
            choices = self.choices(association)
            pairs = ((partition, qos) for partition in self.partitions_of(association) for qos in choices)
            self._open[alike] = frozenset(pair for pair in pairs if not self.closed(Place(association, *pair)))
        return self._open[alike]

    @cached_property
    def _own_partitions(self) -> Mapping[tuple[str, str], tuple[str, ...]]:
        """By account and user."""
        found: defaultdict[tuple[str, str], tuple[str, ...]] = defaultdict(tuple)
        for key in self.state:
            if key.partition:
                found[key.name, key.user] += (key.partition,)
        return found

    @cached_property
    def _restricts_accounts(self) -> bool:
        return any("allow_accounts" in values or "deny_accounts" in values for values in self.partitions.values())

    @cached_property
    def _restricting_users(self) -> list[str]:
        return [name for name, values in self.partitions.items() if "root_only" in values or "allow_groups" in values]

    def _barred(self, user: str) -> tuple[str, ...]:
        return tuple(name for name in self._restricting_users if self._field_barring(name, user))

    @cached_property
    def associations_by_user(self) -> Mapping[str, list[Key]]:
        found: dict[str, list[Key]] = {}
        for key in self.state:
            if key.kind == ASSOCIATION:
                found.setdefault(key.user, []).append(key)
        return found

    def closed(self, place: Place) -> str:
        """Why no job can start in a place. Empty if it is open."""
        return self.withheld(place) or self.excluded(place)

    def withheld(self, place: Place) -> str:
        """Why an association may not name a QOS."""
        association, __, qos = place
        if Key(QOS, qos) not in self.state:
            return f"QOS {qos} is removed"
        if "qos" in self.enforced and association in self.access and qos not in self.access[association].allowed:
            return f"QOS {qos} is withdrawn from {association}"
        return ""

    def excluded(self, place: Place) -> str:
        """Why a partition does not admit a QOS, an account or a user."""
        field = self.excluding_field(place)
        if not field:
            return ""
        association, partition, qos = place
        whom = {"qos": f"QOS {qos}", "accounts": f"account {association.name}"}.get(field.partition("_")[2])
        return f"partition {partition} does not admit {whom or f'user {association.user}'}"

    def excluding_field(self, place: Place) -> str:
        association, partition, qos = place
        values = self.partitions.get(partition, {})
        if not admits(values, qos):
            return "allow_qos" if "allow_qos" in values else "deny_qos"
        if not self._admits_account(values, association):
            return "allow_accounts" if "allow_accounts" in values else "deny_accounts"
        return self._field_barring(partition, association.user)

    def _admits_account(self, partition: Values, association: Key) -> bool:
        allowed, denied = items(partition.get("allow_accounts", "")), items(partition.get("deny_accounts", ""))
        if not allowed and not denied:
            return True
        names, version = {association.name}, self.facts.controller_version
        if not self.facts.enforces_associations and ACCOUNT_LISTS_NEED_ENFORCEMENT.holds_on(version):
            return True
        if PARTITIONS_ADMIT_SUBACCOUNTS.holds_on(version):
            names.update(key.name for key in self.chain(association))
        return not names.isdisjoint(allowed) if allowed else names.isdisjoint(denied)

    def _field_barring(self, partition: str, user: str) -> str:
        values, members = self.partitions.get(partition, {}), self.members
        if user in ("", "root"):
            return ""
        if "root_only" in values:
            return "root_only"
        groups = items(values.get("allow_groups", ""))
        return (
            "allow_groups" if members and groups and not any(lower(user) in members(group) for group in groups) else ""
        )

    def misfit(self, job: Job, place: Place) -> tuple[str, str]:
        """The partition's field that a job is too large or too small for, and that in words. Empty if it fits."""
        values, nodes = self.partitions.get(place.partition, {}), job.tres.get("node", 0)
        most, least = values.get("max_nodes", ""), values.get("min_nodes", "")
        lifts = partial(self.has_flag, place.qos)
        misfits = {
            "max_time": any((job.minutes or 0) > limit.amount for limit in self.max_time(*place[1:])),
            "max_nodes": most.isdecimal() and nodes > int(most) and not lifts("PartitionMaxNodes"),
            "min_nodes": least.isdecimal() and 0 < nodes < int(least) and not lifts("PartitionMinNodes"),
        }
        field = next(filter(misfits.get, misfits), "")
        return field, f"{field} of partition {place.partition} is {values[field]}" if field else ""

    # The limits

    def has_flag(self, qos: str, flag: str) -> bool:
        return flag in items(self.state.get(Key(QOS, qos), {}).get("flags", ""))

    def decays(self, holder: Key) -> bool:
        """Whether what a budget of this QOS, account or association has counted decays."""
        is_kept = holder.kind == QOS and self.has_flag(holder.name, "NoDecay")
        return not is_kept and bool(self.facts.config.get("prioritydecayhalflife", "").strip("0:"))

    def qos_in_force(self, partition: str, qos: str) -> list[Key]:
        """The QOS whose limits apply to a job. Where both set a limit, the first wins."""
        own, shared = Key(QOS, qos), Key(QOS, self.partitions.get(partition, {}).get("qos", qos))
        return list(dict.fromkeys([own, shared] if self.has_flag(qos, "OverPartQOS") else [shared, own]))

    def max_time(self, partition: str, qos: str) -> list[Limit]:
        """The partition's own limit, if it has one for this QOS. The holder has no name, so all are alike."""
        shown = self.partitions.get(partition, {}).get("max_time", "")
        if ":" not in shown or self.has_flag(qos, "PartitionTimeLimit"):
            return []
        return [Limit(MAX_TIME, "", seconds(shown) // 60, Key(PARTITION, ""))]

    def with_alike_limits(self, pairs: Open) -> list[list[tuple[str, str]]]:
        """Grouped so that, for any one association, the members of a group have the same limits."""
        groups: defaultdict[tuple[object, ...], list[tuple[str, str]]] = defaultdict(list)
        for pair in sorted(pairs):
            groups[tuple(self.qos_in_force(*pair))].append(pair)
        return list(groups.values())

    def chain(self, association: Key) -> list[Key]:
        """An association, and the accounts above it."""
        above = self._above(Key(ACCOUNT, association.name))
        return [association, *above] if association.kind == ASSOCIATION else above

    def limits(self, place: Place) -> list[Limit]:
        """Those in force. For each field and TRES, the first holder that sets it hides the later ones.

        The group limits of an association and its accounts hide nothing, and hold side by side.
        """
        if "limits" not in self.enforced:
            return []
        found: list[Limit] = []
        first: dict[tuple[str, str, bool], int] = {}  # by field, TRES and whether it is a QOS's: the index in `found`
        for limit in self._all_set(place):
            is_of_qos = limit.holder.kind == QOS
            winner = first.get((limit.field, limit.tres, is_of_qos))
            if winner is not None:
                found[winner] = found[winner]._replace(hides=(*found[winner].hides, limit))
                continue
            if is_of_qos:
                first[limit.field, limit.tres, True] = len(found)
            if is_of_qos or limit.rule.among != ALL:
                first.setdefault((limit.rule.of_association, limit.tres, False), len(found))
            found.append(limit)
        return found

    def _all_set(self, place: Place) -> Iterator[Limit]:
        """Every limit that any holder sets, in the order of their precedence."""
        in_force = self.qos_in_force(place.partition, place.qos)
        for level, key in enumerate(in_force):
            yield from (limit._replace(level=level) if level else limit for limit in self._set_by(key))
        factors = (self.state.get(key, {}).get("limit_factor") for key in in_force)
        factor = float(next(filter(None, factors), 1))
        for height, key in enumerate(self.chain(place.association)):
            for limit in self._set_by(key):
                if height and limit.rule.among == ALL:
                    limit = limit._replace(level=OWN_LEVEL + height)
                if factor != 1 and limit.field in SCALED:
                    limit = limit._replace(amount=int(limit.amount * factor), factor=factor)
                yield limit

    def _read_limits(self, key: Key) -> Iterator[Limit]:
        rules, level = (OF_QOS, 0) if key.kind == QOS else (OF_ASSOCIATION, OWN_LEVEL)
        is_relative = key.kind == QOS and self.has_flag(key.name, "Relative")
        for field, value in self.state.get(key, {}).items():
            rule = rules.get(field)
            if rule and rule.needs.holds_on(self.facts.controller_version):
                in_percent = is_relative and rule.measure in (TRES, TRES_PER_NODE)
                for tres, amount in numbers(value).items():
                    yield Limit(rule, tres, amount, key, level, is_relative=in_percent)


def as_running(view: View, members: Members | None = None) -> Effective:
    """The live policy, with the partitions as slurmctld has them."""
    return Effective({**view.live.objects, **view.live.running}, view.facts, members)


def numbers(value: str) -> dict[str, int]:
    """A limit's value by TRES. A count, or a time in minutes, stands under the empty name."""
    if not value or "=" in value:
        return amounts(value)
    return {"": seconds(value) // 60 if ":" in value else int(value)}
