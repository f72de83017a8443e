"""Telling an account's named coordinators from the others that `sacctmgr show account` lists with them.

The others are the coordinators of an account above, and from 24.05 the users of an account with UsersAreCoords.
slurmdbd answers from a cache, which can go on listing those users after the flag is gone.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from .._model.cluster import Facts
from .._model.fields import USERS_ARE_COORDS
from .._model.objects import ACCOUNT, USER, Key, State
from .._model.releases import ACCOUNTS_HAVE_FLAGS, DUMP_LISTS_UNNAMED_COORDINATORS
from .._model.values import items
from .runner import Runner
from .table import ask

Post = tuple[str, str]  # a user, and an account that they coordinate

_ADDED, _REMOVED = "Add Account Coord", "Remove Account Coords"


def unnamed_posts(runner: Runner, facts: Facts, rows: State, here: State, members: Collection[Post]) -> set[Post]:
    """The posts in `rows` that nobody was named to.

    `rows` has slurmdbd's accounts, and `here` this cluster's objects. `members` covers every cluster.
    """
    shown = {(user, key.name) for key, values in rows.items() for user in items(values.get("coordinators", ""))}
    inherited = {(user, name) for user, name in shown if (user, rows[Key(ACCOUNT, name)].get("parent")) in shown}
    if not ACCOUNTS_HAVE_FLAGS.holds_on(facts.version):
        return inherited - _dumped(runner, facts) if inherited else set()
    logged = _logged(runner) if shown else set()
    if shown <= logged:
        return set()  # the dump is slow on a large cluster
    flagged = {key.name for key, values in rows.items() if USERS_ARE_COORDS in items(values.get("flags", ""))}
    dumped, unnamed = _dumped(runner, facts), set()
    for post in shown:
        user, account = post
        by_flag = account in flagged and post in members
        if Key(USER, user) not in here:  # so the dump lacks them
            is_named = post in logged or not (by_flag or post in inherited)
        elif by_flag and DUMP_LISTS_UNNAMED_COORDINATORS.holds_on(facts.version):
            is_named = post in logged and post in dumped
        else:
            is_named = post in dumped
        if not is_named:
            unnamed.add(post)
    return unnamed


def _dumped(runner: Runner, facts: Facts) -> set[Post]:
    dump = ask(runner, "dump", facts.cluster, "file=/dev/stdout")
    lines = re.findall(r"^User - '([^'\n]*)'.*?:Coordinator='([^'\n]*)'", dump, re.M)
    return {(user, account) for user, accounts in lines for account in items(accounts)}


def _logged(runner: Runner) -> set[Post]:
    """The posts that slurmdbd's transaction log shows as given and not taken back. Its old part may be purged."""
    log = ask(runner, "show", "transaction", f"Action={_ADDED},{_REMOVED}", "format=ID,Action,Where,Info")
    # A removal's Where is an SQL condition, which may hold ||. Its Info is empty.
    rows = re.findall(r"^([0-9]+)\|([^|\n]*)\|(.*)\|([^|\n]*)$", log, re.M)
    posts: set[Post] = set()
    for __, action, where, info in sorted(rows, key=lambda row: int(row[0])):
        if action == _ADDED:
            posts.add((where, info))
            continue
        users, accounts = (set(re.findall(rf"\b{column}='([^']*)'", where)) for column in ("user", "acct"))
        posts = {
            (user, account)
            for user, account in posts
            if (users and user not in users) or (accounts and account not in accounts)
        }
    return posts
