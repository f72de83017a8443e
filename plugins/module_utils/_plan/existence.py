"""Which objects exist after a run, and why the others go."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass

from .._kinds.registry import KINDS
from .._model.declared import EVERY_PARTITION
from .._model.objects import ASSOCIATION, NEVER_REMOVED, NORMAL, PARKING, QOS, USER, Key
from .._model.record import PRESENT
from .ownership import Ownership

# Why an object is removed.
DECLARED_ABSENT, DROPPED, UNDECLARED = "declared absent", "no longer declared", "not declared, under exclusive"


@dataclass(frozen=True)
class Existence:
    staying: Set[Key]  # the new objects too
    removed: Mapping[Key, str]  # with the reason


def existence_of(ownership: Ownership) -> Existence:
    declared, live = ownership.declared, ownership.live
    staying = {key for key in declared.present if KINDS[key.kind].standalone}
    removed = {}
    for key in live.objects:
        reason = _reason_to_remove(key, ownership) if KINDS[key.kind].standalone else ""
        if reason:
            removed[key] = reason
        elif key.kind != USER:
            staying.add(key)
    # Inventories use `normal` without declaring it, so dropping its `state: absent` has to bring it back.
    if ownership.entry(NORMAL).removed is not None and NORMAL not in declared.absent:
        staying.add(NORMAL)
    # What was there before, and was removed only to be made anew by a run that then stopped.
    staying.update(
        key
        for key, entry in ownership.mine.items()
        if entry.removed is not None and entry.named == PRESENT and not entry.created and key not in live.objects
        if not declared.is_absent(key) and key not in declared.ended
    )

    # A user follows their associations.
    staying |= {Key(USER, key.user) for key in staying if key.kind == ASSOCIATION}
    for key in live.objects:
        if key.kind == USER and key not in staying:
            removed[key] = DECLARED_ABSENT if key in declared.absent else "has no association left"
    return Existence(staying, removed)


def is_parking(key: Key) -> bool:
    """Whether this is the parking account, or an association in it."""
    return key.name == PARKING.name and key.kind != QOS


def _reason_to_remove(key: Key, ownership: Ownership) -> str:
    """Empty if the object stays."""
    declared = ownership.declared
    if key in declared.present or key in NEVER_REMOVED or key in ownership.named_by_other:
        return ""
    if key in declared.ended:
        return declared.ended[key]
    if is_parking(key):
        return "left by an interrupted run"
    if declared.is_absent(key):
        only_taken_along = declared.absent.isdisjoint((key, key._replace(partition=EVERY_PARTITION)))
        return "" if only_taken_along and key in ownership.ignored else DECLARED_ABSENT
    if ownership.is_own(key):
        return DROPPED
    return UNDECLARED if ownership.sweeps(key) else ""
