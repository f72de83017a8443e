"""What a plan changes for each person: where they may submit, and under which limits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from .._model.effect import DEFAULT_QOS, GAINS_ACCESS, KINDS, LOSES_ACCESS, NO_EFFECT, Effect, What
from .._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS, Key
from .._plan.change import CREATE, REMOVE, Change
from .binding import Reach
from .effective import Effective, Limit, Open, Place
from .moved_limits import Comparison, Side, Source, compare, source
from .places import in_words
from .rules import OF_ASSOCIATION, OF_QOS

_Member = tuple[str, str]  # an account, and a user in it
_ACCESS_FIELDS = {(ACCOUNT, "qos"), (ASSOCIATION, "qos"), (PARTITION, "allow_qos"), (PARTITION, "deny_qos")}


class _Seat(NamedTuple):
    """One of a member's associations, without the names."""

    partition: str
    open: Open


def effects_of(
    before: Effective, after: Effective, changes: Sequence[Change], unjudged: Collection[Key]
) -> list[Effect]:
    """`unjudged` has the objects that serve another purpose than to be used by people."""
    survey = _Survey(before, after)
    people: defaultdict[What, list[_Member]] = defaultdict(list)
    for member in survey.members_under({change.key for change in changes}):
        for what in survey.visit(member):
            people[what].append(member)
    for change in changes:
        if change.key not in unjudged:
            for what in survey.idle_parts(change):
                people[what] += [(change.key.name, change.key.user)] if change.key.user else []
    effects = [Effect(what, _by_account(members)) for what, members in people.items()]
    return sorted(effects, key=lambda effect: (KINDS.index(effect.what.kind), -len(people[effect.what]), effect.what))


def _by_account(members: Sequence[_Member]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for account, user in sorted(set(members)):
        found.setdefault(account, []).append(user)
    return found


def _associations_by_member(policy: Effective) -> Mapping[_Member, list[Key]]:
    found: dict[_Member, list[Key]] = {}
    for key in policy.state:
        if key.kind == ASSOCIATION:
            found.setdefault((key.name, key.user), []).append(key)
    return found


class _Survey:
    """It visits the members, and notes on the way which changes they feel."""

    def __init__(self, before: Effective, after: Effective) -> None:
        self._policies = before, after
        self._members = [_associations_by_member(policy) for policy in self._policies]
        self._partitions = before.partitions.keys() & after.partitions.keys()  # so without the generated ones
        self._limits: dict[object, Comparison] = {}
        self._access = cache(self._compare_access)
        self._felt: set[Source] = set()
        self._idle: dict[Source, str] = {}
        self._access_moved: set[Key] = set()  # associations, accounts and partitions under which it has
        self._reached: set[Key] = set()  # the QOS and accounts of members who come or go
        self._qos_in = cache(_qos_in)

    def members_under(self, changed: Collection[Key]) -> list[_Member]:
        everybody = {**self._members[0], **self._members[1]}
        if any(key.kind in (QOS, PARTITION) for key in changed):
            return list(everybody)
        named = {(key.name, key.user) for key in changed if key.kind == ASSOCIATION}
        accounts = {
            name
            for name in {account for account, __ in everybody}
            if any(key in changed for policy in self._policies for key in policy.chain(Key(ACCOUNT, name)))
        }
        return [member for member in everybody if member in named or member[0] in accounts]

    def visit(self, member: _Member) -> Iterator[What]:
        keys = [members.get(member, []) for members in self._members]
        seats = [
            tuple(_Seat(key.partition, policy.open_to(key)) for key in own) for policy, own in zip(self._policies, keys)
        ]
        moves, partitions = self._access(*seats)
        yield from moves
        if moves:
            self._access_moved.update(
                partitions, *keys, *(policy.chain(Key(ACCOUNT, member[0])) for policy in self._policies)
            )
        if all(keys):
            yield from self._defaults(keys[0], keys[1])
            yield from self._moved_limits(member, keys, seats)
        elif moves:
            self._note_as_felt(member, keys)

    # Access

    def _pairs(self, seats: Sequence[_Seat]) -> Open:
        return frozenset(pair for seat in seats for pair in seat.open if pair[0] in self._partitions)

    def _compare_access(self, before: Sequence[_Seat], after: Sequence[_Seat]) -> tuple[list[What], set[Key]]:
        old, new = self._pairs(before), self._pairs(after)
        moves = []
        if old - new:
            rest = "" if new else ", which is all that they have in this account"
            moves.append(What(LOSES_ACCESS, f"no more access to {in_words(old - new, self._partitions)}{rest}"))
        if new - old:
            moves.append(What(GAINS_ACCESS, f"new access to {in_words(new - old, self._partitions)}"))
        return moves, {Key(PARTITION, partition) for partition, __ in old ^ new}

    def _defaults(self, old_keys: Sequence[Key], new_keys: Sequence[Key]) -> Iterator[What]:
        for key in (key for key in new_keys if key in old_keys):
            old, new = (policy.default_qos(key) for policy in self._policies)
            if old != new:
                where = f" in {key.partition}" if key.partition else ""
                yield What(DEFAULT_QOS, f"the default QOS{where} goes from {old} to {new}", before=old, after=new)

    # Limits

    def _moved_limits(self, member: _Member, keys: Sequence[list[Key]], seats: Sequence[object]) -> list[What]:
        own = [
            (len(policy.associations_by_user[key.user]), *policy.state[key].items())
            for policy, own_keys in zip(self._policies, keys)
            for key in own_keys
        ]
        alike = (member[0], *seats, *own)
        if alike not in self._limits:
            self._limits[alike] = self._compare_limits(keys[0], keys[1])
        found = self._limits[alike]
        self._felt.update(_of_member(one, member) for one in found.felt)
        for one, why in found.idle.items():
            self._idle.setdefault(_of_member(one, member), why)
        return found.moves

    def _compare_limits(self, old_keys: Sequence[Key], new_keys: Sequence[Key]) -> Comparison:
        before, after = self._policies
        old, new = self._places(before, old_keys), self._places(after, new_keys)
        groups: defaultdict[object, list[tuple[str, str]]] = defaultdict(list)
        for pair in sorted(old.keys() & new.keys()):
            in_force = [(*policy.qos_in_force(*pair), *policy.max_time(*pair)) for policy in self._policies]
            groups[old[pair], new[pair], tuple(in_force)].append(pair)
        reach = cache(Reach.of)
        whole = Comparison()
        where: defaultdict[What, list[tuple[str, str]]] = defaultdict(list)
        for pairs in groups.values():
            sides = [(before, old[pairs[0]]), (after, new[pairs[0]])]
            found = compare(*(Side(_all_limits(policy, key, pairs[0]), reach(policy, key)) for policy, key in sides))
            whole.felt |= found.felt
            whole.idle = {**found.idle, **whole.idle}
            for what in found.moves:
                where[what] += pairs
        for what, pairs in where.items():
            is_everywhere = len(pairs) == len(new)
            suffix = "" if is_everywhere else f", under {in_words(pairs, self._partitions)}"
            whole.moves.append(what._replace(message=what.message + suffix))
        for policy, places, others in ((before, old, new), (after, new, old)):
            whole.felt.update(_sources(policy, {pair: key for pair, key in places.items() if pair not in others}))
        return whole

    def _places(self, policy: Effective, keys: Sequence[Key]) -> dict[tuple[str, str], Key]:
        return {pair: key for key in keys for pair in policy.open_to(key) if pair[0] in self._partitions}

    def _note_as_felt(self, member: _Member, keys: Sequence[Sequence[Key]]) -> None:
        """A member who comes or goes may feel any limit of the accounts above them, and of their QOS."""
        for policy, own in zip(self._policies, keys):
            self._reached.update(policy.chain(Key(ACCOUNT, member[0])) if own else ())
            for key in own:
                self._reached.update(self._qos_in(policy, policy.open_to(key)))

    # Changes that nobody feels

    def idle_parts(self, change: Change) -> Iterator[What]:
        key = change.key
        if change.action == CREATE and key.kind == QOS and key not in self._in_use:
            yield What(NO_EFFECT, f"{key} has no effect yet: nobody may use it, and no partition that they use has it")
        if change.action in (CREATE, REMOVE):
            return
        for field in change.after:
            if why := self._why_idle(key, field):
                what = f"their own {field}" if key.user else f"{field} of {key}"
                yield What(NO_EFFECT, f"the change of {what} has no effect: {why}", field)

    def _why_idle(self, key: Key, field: str) -> str:
        """Empty if somebody feels the change, or if that is not known."""
        enforced = self._policies[1].enforced
        if (key.kind, field) in _ACCESS_FIELDS and key not in self._access_moved:
            if key.kind != PARTITION and "qos" not in enforced:
                return "AccountingStorageEnforce lacks `qos`, so everybody may use every QOS"
            return "with the other lists of QOS, on associations and partitions, everybody may submit where they could"
        is_limit = field in (OF_QOS if key.kind == QOS else OF_ASSOCIATION)
        if not is_limit or (key, field) in self._felt or key in self._reached:
            return ""
        if "limits" not in enforced:
            return "AccountingStorageEnforce lacks `limits`"
        return self._idle.get((key, field), "" if key in self._in_use else "nobody can submit a job under it")

    @cached_property
    def _in_use(self) -> set[Key]:
        """The QOS, accounts and associations under which a job can be submitted after the plan."""
        after = self._policies[1]
        found: set[Key] = set()
        for keys in self._members[1].values():
            for key in (key for key in keys if after.open_to(key)):
                found.update(after.chain(key), self._qos_in(after, after.open_to(key)))
        return found


def _all_limits(policy: Effective, association: Key, pair: tuple[str, str]) -> list[Limit]:
    return [*policy.limits(Place(association, *pair)), *policy.max_time(*pair)]


def _qos_in(policy: Effective, pairs: Open) -> set[Key]:
    return {key for pair in pairs for key in policy.qos_in_force(*pair)}


def _sources(policy: Effective, places: Mapping[tuple[str, str], Key]) -> Iterator[Source]:
    for pair, key in places.items():
        yield from map(source, policy.limits(Place(key, *pair)))


def _of_member(found: Source, member: _Member) -> Source:
    holder, field = found
    return (holder._replace(name=member[0], user=member[1]), field) if holder.kind == ASSOCIATION else found
