"""Slurm's paths of associations, such as /science/physics/0-alice/gpu/, which make some names unsafe to delete.

To delete an account's row, slurmdbd deletes every association on any cluster whose path is LIKE '%/NAME/%'. That also
takes those on a partition of that name, those whose account differs where the name has _ or %, and those whose path is
stale. For a user's row the pattern is '%/0-NAME/%', so deleting user_1 takes the associations of user11 along.
Deleting the associations alone can be exact, but leaves the row.

Up to 24.11.1, renaming a user leaves the old name in their paths. A later user of that name then has the same ones.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from .._model.cluster import Live
from .._model.names import lower
from .._model.objects import ACCOUNT, ASSOCIATION, USER, Key, State
from .._model.tree import ancestors

_WILDCARDS = {"_": ".", "%": ".*"}


def _path(state: State, key: Key) -> str:
    """The path that Slurm gives an account or an association. The root has no place in it."""
    upwards = [step.name for step in [key, *ancestors(state, key)] if step.kind == ACCOUNT]
    parts = list(reversed(upwards[:-1]))
    if key.user:
        parts.append(f"0-{key.user}")
    if key.partition:
        parts.append(key.partition)
    return "/" + "".join(f"{part}/" for part in parts)


def _pattern(key: Key) -> str:
    """A regular expression for the paths that slurmdbd deletes with this account or user."""
    name = f"0-{lower(key.name)}" if key.kind == USER else key.name
    return "/" + "".join(_WILDCARDS.get(character) or re.escape(character) for character in name) + "/"


def _user_in(path: str) -> str:
    return lower(path.rpartition("/0-")[2].partition("/")[0])


def _is_under_former_name(key: Key, path: str) -> bool:
    return bool(key.user) and f"/0-{key.user}/" not in path and _user_in(path) != lower(key.user)


def taken_along(going: Collection[Key], live: Live) -> Iterator[tuple[Key, Key]]:
    """Each association whose deletion would also delete that of a renamed user who is to stay, with that one."""
    leaving = {lower(live.lineages[key]): key for key in going if key.user and key in live.lineages}
    for key, path in live.lineages.items() if leaving else ():
        if key not in going and _is_under_former_name(key, path):
            for start, other in leaving.items():
                if other.user != key.user and lower(path).startswith(start):
                    yield other, key


def overreaching(going: Collection[Key], live: Live, goal: State) -> Collection[Key]:
    """The accounts and users whose deletion by name would delete an association that is to stay."""
    if not going:
        return ()
    former_names = {_user_in(path) for key, path in live.lineages.items() if _is_under_former_name(key, path)}
    suspects = [
        key
        for key in going
        if key.kind == ACCOUNT or lower(key.name) in former_names or not _WILDCARDS.keys().isdisjoint(key.name)
    ]
    if not suspects or not live.lineages:
        return ()
    paths = list(live.other_lineages)
    for key in goal:
        if key.kind in (ACCOUNT, ASSOCIATION):
            paths.append(_path(goal, key))
            is_stale = key in live.lineages and lower(live.lineages[key]) != lower(_path(live.objects, key))
            if is_stale:
                paths.append(live.lineages[key])
    text = lower("\n".join(paths))
    return {key for key in suspects if re.search(_pattern(key), text)}
