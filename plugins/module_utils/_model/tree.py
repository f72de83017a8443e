"""The account tree, and what associations inherit from it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .objects import ACCOUNT, ASSOCIATION, QOS, USER, Key, State, Values, is_delta
from .settings import Settings
from .values import items


class Access(NamedTuple):
    """The QOS that an association may use, and its default, with inheritance applied."""

    allowed: frozenset[str] = frozenset()
    default: str = ""

    @property
    def stranded(self) -> bool:
        return bool(self.default) and self.default not in self.allowed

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
    parent = state.get(key, {}).get("parent")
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
    for step in reversed([key, *ancestors(state, key)] if key else []):
        access = access.below(state.get(step, {}))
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


def ignored(state: State, settings: Settings) -> set[Key]:
    """The objects that `ignore` covers."""
    if not any(settings.ignore.values()):
        return set()
    tops = {key for key in state if key.kind == ACCOUNT and settings.ignores("accounts", key.name)}
    accounts = {key for key in state if key.kind == ACCOUNT and not tops.isdisjoint([key, *ancestors(state, key)])}
    users = {key for key in state if key.kind == USER and settings.ignores("users", key.name)}
    found = accounts | users | {key for key in state if key.kind == QOS and settings.ignores("qos", key.name)}
    associations = {key for key in state if key.kind == ASSOCIATION}
    found |= {key for key in associations if Key(ACCOUNT, key.name) in accounts or Key(USER, key.user) in users}
    visible = {key.user for key in associations - found}
    return found | {key for key in state if key.kind == USER and key.name not in visible}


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
