"""The steps for the kinds that need no detours. They come after QOS, accounts and users, and go before them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._kinds.kind import Round
from .._kinds.registry import KINDS, ON_DEMAND_KINDS, is_in_conf
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, USER, Key, State
from .order_removals import restore_rows
from .target import Target
from .walk import Walk, of_kind

_KINDS = [kind.name for kind in KINDS.values() if kind.backend and kind.name not in (QOS, ACCOUNT, ASSOCIATION, USER)]


def converge_others(walk: Walk, target: Target, now: int) -> list[Round]:
    """Gives what has to wait for the new slurm.conf."""
    goal, waiting = target.objects, []
    for kind in _KINDS:
        if rounds := kind in ON_DEMAND_KINDS and ON_DEMAND_KINDS[kind].rounds:
            early, late = rounds(walk.live, goal, now)
            take_round(walk, goal, early)
            waiting.append(late)
        else:
            _converge(walk, goal, _own(kind, goal))
    return waiting


def take_round(walk: Walk, goal: State, one: Round) -> None:
    walk.delete([key for key in one.deleted if key not in goal])
    walk.delete_to_make_anew([key for key in one.deleted if key in goal])
    for key in one.written:
        _converge(walk, goal, [key])


def remove_others(walk: Walk, target: Target) -> None:
    for kind in reversed(_KINDS):
        leaving = [key for key in _own(kind, target.removed) if key in walk.state]
        with_row = [key for key in leaving if key in target.keep_rows]
        walk.delete([key for key in leaving if key not in with_row])
        restore_rows(walk, target, with_row)
        walk.delete(with_row, keep_rows=True)


def _own(kind: str, keys: Iterable[Key]) -> list[Key]:
    return [key for key in of_kind(kind, keys) if not is_in_conf(key)]


def _converge(walk: Walk, goal: State, keys: Sequence[Key]) -> None:
    """Those that exist come first, since they may make room for the new ones."""
    walk.modify(walk.patches_towards(goal, [key for key in keys if key in walk.state]))
    walk.create_missing(goal, keys)
    walk.modify(walk.patches_towards(goal, keys))
