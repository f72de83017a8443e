"""The steps for the kinds that need no detours. They come after QOS, accounts and users, and go before them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._kinds.registry import KINDS, ON_DEMAND_KINDS, is_in_conf
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, USER, Key, State, Values
from .order_removals import restore_rows
from .target import Target
from .walk import Walk, of_kind

_KINDS = [kind.name for kind in KINDS.values() if kind.backend and kind.name not in (QOS, ACCOUNT, ASSOCIATION, USER)]


def converge_others(walk: Walk, target: Target) -> list[Key]:
    """Gives the objects that have to wait for the new slurm.conf."""
    goal, waiting = target.objects, []
    for kind in _KINDS:
        keys = _own(kind, goal)
        changing = [key for key in keys if walk.state.get(key) != goal[key]]
        states = (walk.state, _as_loaded(walk)) if changing else ()
        late = [key for key in changing if not all(_fits(key, goal[key], state) for state in states)]
        # One that fits neither the old file nor the new one as it is cannot be changed in between.
        going = [key for key in late if key in walk.state and not _fits(key, walk.state[key], goal)]
        if kind in ON_DEMAND_KINDS and ON_DEMAND_KINDS[kind].goes_first:
            going += _own(kind, target.removed)
        walk.delete(going)
        _converge(walk, goal, [key for key in keys if key not in late])
        waiting += late
    return waiting


def converge_waiting(walk: Walk, goal: State, waiting: Sequence[Key]) -> None:
    for kind in _KINDS:
        _converge(walk, goal, of_kind(kind, waiting))


def remove_others(walk: Walk, target: Target) -> None:
    for kind in reversed(_KINDS):
        leaving = [key for key in _own(kind, target.removed) if key in walk.state]
        with_row = [key for key in leaving if key in target.keep_rows]
        walk.delete([key for key in leaving if key not in with_row])
        restore_rows(walk, target, with_row)
        walk.delete(with_row, keep_rows=True)


def _own(kind: str, keys: Iterable[Key]) -> list[Key]:
    return [key for key in of_kind(kind, keys) if not is_in_conf(key)]


def _fits(key: Key, values: Values, state: State) -> bool:
    return key.kind not in ON_DEMAND_KINDS or ON_DEMAND_KINDS[key.kind].fits(values, state)


def _as_loaded(walk: Walk) -> State:
    """slurmctld may not have loaded slurm.conf as it is, as after a run that stopped in between."""
    return {**{key: values for key, values in walk.state.items() if not is_in_conf(key)}, **walk.live.running}


def _converge(walk: Walk, goal: State, keys: Sequence[Key]) -> None:
    """Those that exist come first, since they may make room for the new ones."""
    walk.modify(walk.patches_towards(goal, [key for key in keys if key in walk.state]))
    walk.create_missing(goal, keys)
    walk.modify(walk.patches_towards(goal, keys))
