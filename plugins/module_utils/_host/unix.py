"""Unix users and groups, as this host sees them."""

from __future__ import annotations

import grp
import pwd
from collections import defaultdict
from collections.abc import Iterable, Mapping


def login(name: str) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwnam(name)
    except (KeyError, ValueError):
        return None


def users_by_primary_group(known_users: Iterable[str]) -> dict[int, set[str]]:
    """A directory service may not list its users. Asking for those that Slurm knows keeps them from being dropped."""
    listed = {entry.pw_name: entry for entry in pwd.getpwall()}
    unlisted = filter(None, (login(name) for name in known_users if name not in listed))
    users: defaultdict[int, set[str]] = defaultdict(set)
    for entry in (*listed.values(), *unlisted):
        users[entry.pw_gid].add(entry.pw_name)
    return users


def listed_logins() -> set[str]:
    return {entry.pw_name for entry in pwd.getpwall()}


def listed_groups(by_primary_group: Mapping[int, set[str]]) -> dict[str, list[str]]:
    """With their members. Of two with one name, the first counts."""
    return {group.gr_name: _members(group, by_primary_group) for group in reversed(grp.getgrall())}


def group_members(name: str, by_primary_group: Mapping[int, set[str]]) -> list[str] | None:
    """None if there is no such group."""
    try:
        group = grp.getgrnam(name)
    except KeyError:
        return None
    return _members(group, by_primary_group)


def _members(group: grp.struct_group, by_primary_group: Mapping[int, set[str]]) -> list[str]:
    return sorted({*group.gr_mem, *by_primary_group.get(group.gr_gid, ())})
