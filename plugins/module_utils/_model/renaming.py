"""Keys and values under the new names of users and accounts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from .objects import ACCOUNT, ASSOCIATION, USER, Key

NewNames = Mapping[Key, str]  # of users and accounts
_Value = TypeVar("_Value")


def of_users(names: NewNames) -> NewNames:
    return {key: name for key, name in names.items() if key.kind == USER}


def renamed(key: Key, names: NewNames) -> Key:
    if key.kind != ASSOCIATION:
        return key._replace(name=names[key]) if key in names else key
    account, user = Key(ACCOUNT, key.name), Key(USER, key.user)
    return key._replace(name=names.get(account, key.name), user=names.get(user, key.user))


def with_keys_renamed(by_key: Mapping[Key, _Value], names: NewNames) -> dict[Key, _Value]:
    """What is renamed replaces what had its new name."""
    moved = {renamed(key, names): value for key, value in by_key.items() if renamed(key, names) != key}
    return {**{key: value for key, value in by_key.items() if renamed(key, names) == key}, **moved}
