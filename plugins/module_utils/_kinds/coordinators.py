"""Telling an account's named coordinators from the others that `sacctmgr show account` lists with them.

The others are the coordinators of an account above, and from 24.05 the users of an account with UsersAreCoords.
slurmdbd answers from a cache, which can go on listing those users after the flag is gone.
"""

from __future__ import annotations

import re

from .._model.objects import ACCOUNT, Key, State
from .._model.releases import ACCOUNTS_HAVE_FLAGS, DUMP_LISTS_UNNAMED_COORDINATORS
from .._model.values import items
from .association import rows_elsewhere, rows_here
from .reading import Database

USERS_ARE_COORDS = "UsersAreCoords"

Post = tuple[str, str]  # a user, and an account that they coordinate

_ADDED, _REMOVED = "Add Account Coord", "Remove Account Coords"


def unnamed_posts(database: Database, accounts: State) -> set[Post]:
    """The posts that nobody was named to. `accounts` has all of slurmdbd's, with the coordinators that it lists."""
    listed: set[Post] = set()
    for key, values in accounts.items():
        listed.update((user, key.name) for user in items(values.get("coordinators", "")))
    inherited = {(user, name) for user, name in listed if (user, accounts[Key(ACCOUNT, name)].get("parent")) in listed}
    version = database.facts.version
    if not ACCOUNTS_HAVE_FLAGS.holds_on(version):
        return inherited - _dumped(database) if inherited else set()
    logged = _logged(database) if listed else set()
    if listed <= logged:
        return set()  # the dump is slow on a large cluster

    dumped = _dumped(database)
    by_flag = _posts_by_flag(database, accounts)
    users_here = {row["User"] for row in rows_here(database)}
    unnamed = set()
    for post in listed:
        user, __ = post
        if user not in users_here:  # so the dump lacks them
            is_named = post in logged or not (post in by_flag or post in inherited)
        elif post in by_flag and DUMP_LISTS_UNNAMED_COORDINATORS.holds_on(version):
            is_named = post in logged and post in dumped
        else:
            is_named = post in dumped
        if not is_named:
            unnamed.add(post)
    return unnamed


def _posts_by_flag(database: Database, accounts: State) -> set[Post]:
    """The users of each account with UsersAreCoords, on every cluster."""
    flagged = {key.name for key, values in accounts.items() if USERS_ARE_COORDS in items(values.get("flags", ""))}
    rows = [*rows_here(database), *rows_elsewhere(database)]
    return {(row["User"], row["Account"]) for row in rows if row["Account"] in flagged}


def _dumped(database: Database) -> set[Post]:
    dump = database.output("dump", database.facts.cluster, "file=/dev/stdout")
    lines = re.findall(r"^User - '([^'\n]*)'.*?:Coordinator='([^'\n]*)'", dump, re.M)
    return {(user, account) for user, accounts in lines for account in items(accounts)}


def _logged(database: Database) -> set[Post]:
    """The posts that slurmdbd's transaction log shows as given and not taken back. Its old part may be purged."""
    log = database.output("show", "transaction", f"Action={_ADDED},{_REMOVED}", "format=ID,Action,Where,Info")
    # A removal's Where is an SQL condition, which may hold ||. Its Info is empty.
    rows = re.findall(r"^([0-9]+)\|([^|\n]*)\|(.*)\|([^|\n]*)$", log, re.M)
    posts: set[Post] = set()
    for __, action, where, info in sorted(rows, key=lambda row: int(row[0])):
        if action == _ADDED:
            posts.add((where, info))
        else:
            posts -= _selected_by(where, posts)
    return posts


def _selected_by(condition: str, posts: set[Post]) -> set[Post]:
    """A condition that names no user selects every user, and the same goes for accounts."""
    users = set(re.findall(r"\buser='([^']*)'", condition))
    accounts = set(re.findall(r"\bacct='([^']*)'", condition))
    return {
        (user, account)
        for user, account in posts
        if (not users or user in users) and (not accounts or account in accounts)
    }
