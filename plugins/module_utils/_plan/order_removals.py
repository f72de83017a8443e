"""The steps that remove associations, users and accounts."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from .._kinds.registry import FIELDS
from .._model.cluster import Facts
from .._model.objects import ACCOUNT, ASSOCIATION, PARKING, ROOT, USER, Key, overlaid
from .._model.releases import DEFAULT_ASSOCIATION_CANNOT_BE_DELETED
from .._model.tree import ancestors
from .target import Target
from .walk import Walk, of_kind

_USUAL_NAME = re.compile(r"[A-Za-z0-9_.@-]+")


def restore_rows(walk: Walk, target: Target, keys: Iterable[Key]) -> None:
    """What outlasts a removed object in slurmdbd must keep nothing of this owner's."""
    as_found = {}
    for key in keys:
        found, shared = target.found[key], (field for field in FIELDS[key.kind].values() if field.shared)
        names = (field.name for field in shared if field.name in found or not field.required)
        as_found[key] = {name: found.get(name, "") for name in names}
    walk.modify(as_found)


def restore_rows_of_accounts(walk: Walk, target: Target) -> None:
    restore_rows(walk, target, of_kind(ACCOUNT, target.keep_rows))
    # A deleted row that has job history keeps its flags, and would come back with them.
    walk.modify({key: {"flags": ""} for key in of_kind(ACCOUNT, target.removed) if key not in target.keep_rows})


def remove_associations(walk: Walk, target: Target, facts: Facts) -> None:
    """Also removes the users who have no association left."""
    of_staying_users = [key for key in of_kind(ASSOCIATION, target.removed) if Key(USER, key.user) in target.objects]
    marked = {key for key in of_staying_users if _has_default_mark(walk, target, key)}
    # These users keep their default account, but lose one of their associations in it.
    defaults = {Key(USER, key.user): {"default_account": key.name} for key in sorted(marked)}
    parked = {key for key in of_staying_users if key.name == PARKING.name}  # by an interrupted run
    unmarked = [key for key in of_staying_users if key not in marked and key not in parked]

    must_park = DEFAULT_ASSOCIATION_CANNOT_BE_DELETED.holds_on(facts.version)
    if defaults and must_park:
        parked.update(_park_defaults(walk, list(defaults)))

    _remove_users_but_not_rows(walk, target)
    # sacctmgr drops a user's row with their last association, but not if it cannot make out their name.
    users = [key for key in of_kind(USER, target.removed) if key not in target.keep_rows]
    walk.delete([key for key in users if not _USUAL_NAME.fullmatch(key.name) and key not in walk.live.elsewhere])

    # Slurm refuses a command that deletes associations with and without the mark, even of users who go.
    of_leaving_users = [key for key in of_kind(ASSOCIATION, walk.state) if Key(USER, key.user) not in target.objects]
    walk.delete(unmarked + [key for key in of_leaving_users if key not in walk.live.defaults])
    walk.delete(sorted(marked))

    if not must_park:
        for user in defaults:  # their default may have gone with the mark
            walk.assume(user, overlaid(walk.state[user], {"default_account": ""}))
    walk.modify(defaults)
    walk.delete(sorted(parked))
    walk.delete([key for key in users if key in walk.state], keep_rows=True)


def remove_accounts(walk: Walk, target: Target) -> None:
    """One level of the tree at a time, from the leaves up."""
    groups: defaultdict[tuple[int, bool], list[Key]] = defaultdict(list)
    for key in of_kind(ACCOUNT, walk.state):
        if key not in target.objects:
            depth = len(ancestors(walk.state, key))
            groups[depth, key in target.keep_rows].append(key)
    for (__, keep_rows), keys in sorted(groups.items(), reverse=True):
        walk.delete(keys, keep_rows)


def _has_default_mark(walk: Walk, target: Target, association: Key) -> bool:
    """Setting a default account marks every association that the user then has in it."""
    user = Key(USER, association.user)
    is_in_default = target.objects[user].get("default_account") == association.name
    default_was_set = "default_account" in walk.passed.get(user, {})
    return is_in_default and (default_was_set or association in walk.live.defaults)


def _park_defaults(walk: Walk, users: list[Key]) -> list[Key]:
    """Make the parking account the default of these users. Gives their associations in it."""
    walk.create_missing({PARKING: {"parent": ROOT.name, "max_submit_jobs": "0"}}, [PARKING])
    spots = [Key(ASSOCIATION, PARKING.name, user.name) for user in users]
    walk.create_missing({key: {} for key in spots}, spots)
    walk.modify({user: {"default_account": PARKING.name} for user in users})
    return spots


def _remove_users_but_not_rows(walk: Walk, target: Target) -> None:
    leaving = [key for key in of_kind(ASSOCIATION, walk.state) if Key(USER, key.user) in target.keep_rows]
    walk.delete([key for key in leaving if key not in walk.live.defaults], keep_rows=True)
    walk.delete([key for key in leaving if key in walk.live.defaults], keep_rows=True)
