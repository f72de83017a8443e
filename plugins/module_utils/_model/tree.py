"""The account tree, and what associations inherit from it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .objects import ACCOUNT, ASSOCIATION, Key, State, Values, is_delta
from .values import items

# The fields on which the access of an account or an association depends.
ACCESS_FIELDS = ("qos", "default_qos", "parent")


class Access(NamedTuple):
    """The QOS that an association may use, and its default, with inheritance applied."""

    allowed: frozenset[str] = frozenset()
    default: str = ""

    @property
    def stranded(self) -> bool:
        return bool(self.default) and self.default not in self.allowed

    @property
    def is_usable(self) -> bool:
        return bool(self.allowed) and not self.stranded

    def below(self, values: Values) -> Access:
        """The access of a child that has these values of its own."""
        qos, default = values.get("qos", ""), values.get("default_qos", "")
        if not qos:
            return Access(self.allowed, default) if default else self
        members = items(qos)
        if is_delta(qos):
            added = self.allowed.union(member[1:] for member in members if member[0] == "+")
            allowed = added.difference(member[1:] for member in members if member[0] == "-")
        else:
            allowed = frozenset(members)
        return Access(allowed, default or self.default)


def parent_of(state: State, key: Key) -> Key | None:
    if key.kind == ASSOCIATION:
        return Key(ACCOUNT, key.name)
    parent = state.get(key, {}).get("parent") if key.kind == ACCOUNT else None
    return Key(ACCOUNT, parent) if parent else None


def ancestors(state: State, key: Key) -> list[Key]:
    """The accounts above an object, nearest first. In a cycle, the list ends with the first that repeats."""
    found: list[Key] = []
    parent = parent_of(state, key)
    while parent is not None and parent not in found:
        found.append(parent)
        parent = parent_of(state, parent)
    return found


def access_of(state: State, key: Key | None) -> Access:
    access = Access()
    if key is not None:
        for holder in reversed([key, *ancestors(state, key)]):
            access = access.below(state.get(holder, {}))
    return access


def children_of(state: State) -> defaultdict[Key, set[Key]]:
    children: defaultdict[Key, set[Key]] = defaultdict(set)
    for key in state:
        parent = parent_of(state, key)
        if parent:
            children[parent].add(key)
    return children


def all_access(state: State, top: Key) -> Iterator[tuple[Key, Access]]:
    """The access of `top` and of everything below it."""
    children = children_of(state)
    pending = [(top, access_of(state, top))]
    while pending:
        key, access = pending.pop()
        yield key, access
        pending.extend((child, access.below(state[child])) for child in children[key])


def users_by_account(state: Iterable[Key]) -> defaultdict[str, set[str]]:
    users: defaultdict[str, set[str]] = defaultdict(set)
    for key in state:
        if key.kind == ASSOCIATION:
            users[key.name].add(key.user)
    return users


def accounts_by_user(state: Iterable[Key]) -> dict[str, set[str]]:
    accounts: dict[str, set[str]] = {}
    for key in state:
        if key.kind == ASSOCIATION:
            accounts.setdefault(key.user, set()).add(key.name)
    return accounts
