"""Slurm's paths of associations, such as /science/physics/0-alice/gpu/, which make some names unsafe to delete.

To delete an account's row, slurmdbd deletes every association on any cluster whose path is LIKE '%/NAME/%'. That also
takes those on a partition of that name, those whose account differs where the name has _ or %, and those whose path is
stale. For a user's row the pattern is '%/0-NAME/%', so deleting user_1 takes the associations of user11 along.
Deleting the associations alone can be exact, but leaves the row.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from .._model.cluster import Live
from .._model.names import lower
from .._model.objects import ACCOUNT, ASSOCIATION, USER, Key, State
from .._model.tree import ancestors

_WILDCARDS = {"_": ".", "%": ".*"}


def _path(state: State, key: Key) -> str:
    accounts = [one.name for one in [key, *ancestors(state, key)] if one.kind == ACCOUNT][-2::-1]
    return "/".join(["", *accounts, *filter(None, (key.user and f"0-{key.user}", key.partition)), ""])


def _pattern(key: Key) -> str:
    name = f"0-{lower(key.name)}" if key.kind == USER else key.name
    return "/" + "".join(_WILDCARDS.get(one) or re.escape(one) for one in name) + "/"


def overreaching(going: Iterable[Key], live: Live, goal: State) -> Collection[Key]:
    """The accounts and users whose deletion by name would delete an association that is to stay."""
    suspects = [key for key in going if key.kind == ACCOUNT or not _WILDCARDS.keys().isdisjoint(key.name)]
    if not suspects or not live.lineages:
        return ()
    kept = [key for key in goal if key.kind in (ACCOUNT, ASSOCIATION)]
    paths = [*(_path(goal, key) for key in kept), *live.other_lineages]
    paths += [
        live.lineages[key]
        for key in kept
        if key in live.lineages and lower(live.lineages[key]) != lower(_path(live.objects, key))
    ]
    text = lower("\n".join(paths))
    return {key for key in suspects if re.search(_pattern(key), text)}
