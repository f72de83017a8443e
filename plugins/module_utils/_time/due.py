"""What is due: the difference between two targets of one inventory, then and now.

Both are planned against the cluster as it is. So whatever else is wrong with that stands in both, and drops out.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Optional

from .._kinds.registry import references
from .._model.cluster import Live
from .._model.objects import ACCOUNT, ASSOCIATION, USER, Key, State, Values, differing, overlaid
from .._model.record import Entry
from .._plan.change import CREATE, REMOVE, WHOLE_OBJECT, Change
from .._plan.plan import Aim
from .._plan.target import Target
from .lists import rebased

# For each object that is due: the fields to set. None if the whole object is to become as the target has it, or go.
Due = Mapping[Key, Optional[Values]]


def due_between(earlier: Iterable[Target], now: Target, live: Live) -> dict[Key, Values | None]:
    due: dict[Key, Values | None] = {}
    for then in earlier:
        for key in then.objects.keys() ^ now.objects.keys():
            due[key] = None
        for key in then.objects.keys() & now.objects.keys() & live.objects.keys():
            old, edited = then.objects[key], live.objects[key]
            patch = {
                name: rebased(key, name, old.get(name, ""), value, edited.get(name, ""))
                for name, value in differing(old, now.objects[key]).items()
            }
            so_far = due.get(key, {})
            if patch and so_far is not None:
                due[key] = {**patch, **so_far}
    return {key: patch for key, patch in due.items() if key in live.objects or key in now.objects}


def state_with(due: Due, now: Target, live: State) -> dict[Key, Values]:
    state = dict(live)
    for key, patch in due.items():
        if patch is not None:
            state[key] = overlaid(live[key], patch)
        elif key in now.objects:
            state[key] = now.objects[key]
        else:
            del state[key]
    return state


def feasible(due: Due, now: Target, live: State) -> Due:
    """What is due, as far as the rest of the cluster can stay as it is.

    What holds on to an object that is to go is put right with it. What needs an object that is missing is left out.
    """
    result = dict(due)
    going = {key for key, patch in due.items() if patch is None and key not in now.objects}
    for key, values in live.items() if going else ():
        if key.kind == ASSOCIATION and key not in now.objects and not going.isdisjoint(_wholes(key)):
            result[key] = None
        names = {name for name, __, other in references(key, values) if other in going}
        so_far = result.get(key, {})
        if names and key in now.objects and so_far is not None:
            result[key] = {**so_far, **{name: now.objects[key].get(name, "") for name in names}}
    while True:
        state = state_with(result, now, live)
        users = {key.user for key in state}
        result.update({key: None for key in live if key.kind == USER and key.name not in users})
        lacking = [key for key in result if key in state and not _has_its_needs(key, state, live, users)]
        if not lacking:
            return result
        for key in lacking:
            del result[key]


def _wholes(association: Key) -> tuple[Key, Key]:
    return Key(ACCOUNT, association.name), Key(USER, association.user)


def _has_its_needs(key: Key, state: State, live: State, users: Collection[str]) -> bool:
    if key.kind == USER and key not in live and key.name not in users:
        return False
    needs = [other for __, __, other in references(key, differing(live.get(key, {}), state[key]))]
    if key.kind == ASSOCIATION:
        needs.append(Key(ACCOUNT, key.name))
    return all(other in state or other.kind == USER for other in needs)


def narrowed(aim: Aim, due: Due) -> Aim:
    """The aim of a run that changes what is due, and leaves both the cluster and the record alone otherwise."""
    ownership, target = aim.ownership, aim.target
    declared, objects = ownership.declared, state_with(due, target, ownership.live.objects)

    def only_due(key: Key, values: Values) -> Values:
        patch = due[key]
        return values if patch is None else {name: objects[key].get(name, "") for name in values if name in patch}

    entries = {}
    for key, patch in due.items():
        old, new = ownership.mine.get(key, Entry()), target.entries.get(key, Entry())
        if patch is not None:
            claims = {name: claim for name, claim in old.claims.items() if name not in patch}
            claims.update({name: claim for name, claim in new.claims.items() if name in patch})
            new = replace(old, claims=claims, preferences=new.preferences)
        if new != Entry():
            entries[key] = new
    present = {key: only_due(key, values) for key, values in declared.present.items() if key in due}
    return replace(
        aim,
        unfinished={key: intent for key, intent in aim.unfinished.items() if key in due},
        ownership=replace(
            ownership,
            declared=replace(declared, present=present, absent=set(), problems=(), warnings=()),
            remit=replace(
                ownership.remit, only=due.keys(), late=[one for one in ownership.remit.late if one[0] in due]
            ),
            mine={key: entry for key, entry in ownership.mine.items() if key in due},
        ),
        target=replace(
            target,
            objects=objects,
            managed={key: only_due(key, values) for key, values in target.managed.items() if key in due},
            entries=entries,
            removed={key: target.removed.get(key, "due") for key in due if key not in objects},
            released=frozenset(),
            handed={},
            keep_rows=frozenset(key for key in target.keep_rows if key not in objects),
            warnings=[],
        ),
    )


def marked(changes: Sequence[Change], due: Due) -> Iterator[Change]:
    """What is due is no hand edit, even where somebody has made one."""
    for change in changes:
        patch = due.get(change.key, {})
        if change.action in (CREATE, REMOVE):
            names = WHOLE_OBJECT if patch is None else ()
        else:
            names = tuple(name for name in change.after if patch is None or name in patch)
        yield replace(change, due=names) if names else change
