"""What a run changes: the list that people review, and its id."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Sequence

from .._kinds.partition import RIVALS, visible
from .._kinds.registry import KINDS, in_list_order, is_in_conf, references
from .._model.cluster import Live
from .._model.objects import PARTITION, Key, Values, differing
from .._model.record import ABSENT, PRESENT, Entry
from .change import CREATE, MODIFY, RELEASE, REMOVE, WHOLE_OBJECT, Change
from .existence import UNDECLARED
from .ownership import NO_ENTRY, Ownership
from .target import Target


def changes_of(live: Live, target: Target, ownership: Ownership, applied_exclusive: bool) -> list[Change]:
    """`applied_exclusive`: the last run had the same `exclusive`, so what it would now sweep was added by hand."""
    changes = []
    for key in {**live.objects, **target.objects}:
        entry = ownership.mine.get(key, NO_ENTRY)
        if key not in live.objects:
            hand_edits = WHOLE_OBJECT if entry.named == PRESENT else ()
            changes.append(Change(key, CREATE, {}, target.objects[key], tuple(target.notes.get(key, ())), hand_edits))
        elif key not in target.objects:
            reason = target.removed[key]
            by_hand = entry.named == ABSENT or (reason == UNDECLARED and applied_exclusive and not entry.named)
            changes.append(Change(key, REMOVE, live.objects[key], {}, (reason,), WHOLE_OBJECT if by_hand else ()))
        elif change := _change_of_staying(key, live, target, ownership, applied_exclusive):
            changes.append(change)
    return sorted(changes, key=lambda change: in_list_order(change.key))


def _change_of_staying(
    key: Key, live: Live, target: Target, ownership: Ownership, applied_exclusive: bool
) -> Change | None:
    entry = ownership.mine.get(key, NO_ENTRY)
    now = live.objects[key]
    notes = list(target.notes.get(key, ()))
    if is_in_conf(key) and (stale := _stale(key, live, target, entry)):
        now = {**now, **stale}
        notes.append(f"slurmctld differs from slurm.conf in {', '.join(stale)}")
    patch = differing(now, target.objects[key])
    if key in live.due and patch:
        notes.append(live.due[key])
    is_released = key in target.released
    if is_released:
        notes.append("no longer declared; it stays")
    elif not patch:
        return None
    was_cleared = applied_exclusive and ownership.clears(key)
    hand_edits = []
    for name in patch:
        if name in entry.claims:
            by_hand = entry.claims[name].wrote != now.get(name, "")
        else:
            by_hand = was_cleared and ownership.is_exclusive_field(key, name) and not ownership.declares(key, name)
        if by_hand and key not in live.due:
            hand_edits.append(name)
    before = {name: now.get(name, "") for name in patch}
    return Change(key, RELEASE if is_released else MODIFY, before, patch, tuple(notes), tuple(hand_edits))


def _stale(key: Key, live: Live, target: Target, entry: Entry) -> dict[str, str]:
    """The running values of the fields that matter, where slurm.conf is right already and slurmctld is not."""
    running, wanted = live.running.get(key, {}), target.objects[key]
    names = {*entry.claims, *target.managed.get(key, ())}
    names.update(name for name, __, other in references(key, running) if other in target.removed)
    if key.kind == PARTITION:
        names -= wanted.keys() - visible(wanted).keys()
        names -= {loser for winner, loser in RIVALS.items() if winner in running}
        if "default" in names and sum("default" in values for values in target.objects.values()) > 1:
            names.remove("default")  # slurmctld takes the last
    stale = {}
    for name in sorted(names):
        file_is_right = live.objects[key].get(name, "") == wanted.get(name, "")
        if file_is_right and running.get(name, "") != wanted.get(name, ""):
            stale[name] = running.get(name, "")
    return stale


def still_loaded(live: Live, target: Target, concerned: Collection[Key]) -> list[Change]:
    """Those that have left slurm.conf, as in a run that stopped before its reconfigure."""
    left = (key for key in concerned if key in live.running and key not in live.objects and key not in target.objects)
    note = "slurmctld still has it, and slurm.conf does not"
    return [Change(key, REMOVE, live.running[key], {}, (note,)) for key in sorted(left) if KINDS[key.kind].conf_list]


def _lasting(change: Change) -> Values:
    fields = KINDS[change.key.kind].fields
    return {name: value for name, value in change.before.items() if name not in fields or not fields[name].moves}


def digest(cluster: str, changes: Sequence[Change], features: object, dated: str = "") -> str:
    """For the plan id. It covers the intended changes alone, and is empty if there are none.

    How much of a feature can go depends on the queue. So `features`, the state that they are heading for, stands in.
    Likewise, `dated` stands for the changes that depend on the day.
    """
    own = [[change.key, change.action, _lasting(change), change.after] for change in changes if not change.is_generated]
    content = [cluster, *own, *([] if features is None else [features]), *filter(None, [dated])]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16] if changes or dated else ""
