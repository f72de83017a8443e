"""What a run changes: the list that people review, and its id."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._kinds.registry import in_list_order, references, shown
from .._model.cluster import Live
from .._model.generated import is_generated_qos
from .._model.objects import GENERATED_KINDS, PARKING, PARTITION, QOS, USER, Key, Values, differing
from .._model.record import ABSENT, PRESENT, Entry
from .existence import UNDECLARED
from .ownership import NO_ENTRY, Ownership
from .target import Target

CREATE, MODIFY, REMOVE, RELEASE = "create", "modify", "remove", "release"
_WHOLE_OBJECT = ("*",)


@dataclass(frozen=True)
class Change:
    key: Key
    action: str
    before: Values  # of an object that stays, the fields that change
    after: Values
    notes: tuple[str, ...] = ()
    hand_edits: tuple[str, ...] = ()  # the fields that somebody else changed, or "*" for the whole object

    @property
    def writes(self) -> bool:
        return self.action != RELEASE or bool(self.after)

    @property
    def is_removal(self) -> bool:
        """Whether it counts towards max_removals. A user only follows their associations."""
        derived = self.key.name == PARKING.name or (self.key.kind == USER and self.action == REMOVE)
        return self.action in (REMOVE, RELEASE) and not derived and not self.is_generated

    @property
    def is_generated(self) -> bool:
        return self.key.kind in GENERATED_KINDS or (self.key.kind == QOS and is_generated_qos(self.key.name))

    @classmethod
    def between(cls, key: Key, before: Values | None, after: Values | None, *notes: str) -> Iterator[Change]:
        """The change, if any, of something that a feature adds. None stands for one that does not exist."""
        if before is None:
            if after is not None:
                yield cls(key, CREATE, {}, after, notes)
        elif after is None:
            yield cls(key, REMOVE, before, {}, notes)
        elif patch := differing(before, after):
            yield cls(key, MODIFY, {name: before.get(name, "") for name in patch}, patch, notes)

    def to_json(self) -> dict[str, Any]:
        return {
            **self.key.describe(),
            "action": self.action,
            "before": shown(self.key.kind, self.before),
            "after": shown(self.key.kind, self.after),
            "notes": list(self.notes),
            "hand_edits": list(self.hand_edits),
        }

    def to_diff(self) -> dict[str, Any]:
        old, new = shown(self.key.kind, self.before), shown(self.key.kind, self.after)
        if self.action == CREATE:
            new["state"] = "present"
        elif self.action == REMOVE:
            old["state"] = "present"
        elif self.action == RELEASE:
            old["managed"], new["managed"] = True, False
        notes = "".join(f"; {note}" for note in self.notes)
        return {
            "before_header": str(self.key),
            "after_header": f"{self.key} ({self.action}{notes})",
            "before": _lines(old),
            "after": _lines(new),
        }


def _lines(values: Mapping[str, Any]) -> str:
    state_first = sorted(values, key=lambda name: name != "state")
    return "".join(f"{name}: {one_line(values[name])}\n" for name in state_first)


def one_line(value: Any) -> str:
    """A shown value in YAML's flow style."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {count}" for name, count in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(value)}]"
    plain = isinstance(value, str) and value.isprintable() and value == value.strip()
    return value if plain else json.dumps(value, ensure_ascii=False)


def changes_of(live: Live, target: Target, ownership: Ownership, applied_exclusive: bool) -> list[Change]:
    """`applied_exclusive`: the last run had the same `exclusive`, so what it would now sweep was added by hand."""
    changes = []
    for key in sorted({*live.objects, *target.objects}, key=in_list_order):
        entry = ownership.mine.get(key, NO_ENTRY)
        if key not in live.objects:
            hand_edits = _WHOLE_OBJECT if entry.named == PRESENT else ()
            changes.append(Change(key, CREATE, {}, target.objects[key], tuple(target.notes.get(key, ())), hand_edits))
        elif key not in target.objects:
            reason = target.removed[key]
            by_hand = entry.named == ABSENT or (reason == UNDECLARED and applied_exclusive and not entry.named)
            changes.append(Change(key, REMOVE, live.objects[key], {}, (reason,), _WHOLE_OBJECT if by_hand else ()))
        elif change := _change_of_staying(key, live, target, ownership, applied_exclusive):
            changes.append(change)
    return changes


def _change_of_staying(
    key: Key, live: Live, target: Target, ownership: Ownership, applied_exclusive: bool
) -> Change | None:
    entry = ownership.mine.get(key, NO_ENTRY)
    now = live.objects[key]
    notes = list(target.notes.get(key, ()))
    if key.kind == PARTITION and (stale := _stale(key, live, target, entry)):
        now = {**now, **stale}
        notes.append(f"slurmctld differs from slurm.conf in {', '.join(stale)}")
    patch = differing(now, target.objects[key])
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
            by_hand = was_cleared and not ownership.declares(key, name)
        if by_hand:
            hand_edits.append(name)
    before = {name: now.get(name, "") for name in patch}
    return Change(key, RELEASE if is_released else MODIFY, before, patch, tuple(notes), tuple(hand_edits))


def _stale(key: Key, live: Live, target: Target, entry: Entry) -> dict[str, str]:
    """The running values of the fields that matter, where slurm.conf is right already and slurmctld is not."""
    running, wanted = live.running.get(key, {}), target.objects[key]
    names = {*entry.claims, *target.managed.get(key, ())}
    names.update(name for name, __, other in references(key, running) if other in target.removed)
    if "allow_qos" in wanted or "allow_qos" in running:
        names.discard("deny_qos")  # slurmctld hides it behind AllowQos
    stale = {}
    for name in sorted(names):
        file_is_right = live.objects[key].get(name, "") == wanted.get(name, "")
        if file_is_right and running.get(name, "") != wanted.get(name, ""):
            stale[name] = running.get(name, "")
    return stale


def digest(cluster: str, changes: Sequence[Change], features: object) -> str:
    """For the plan id. It covers the intended changes alone, and is empty if there are none.

    How much of a feature can go depends on the queue. So `features`, the state that they are heading for, stands in.
    """
    own = [[change.key, change.action, change.before, change.after] for change in changes if not change.is_generated]
    content = [cluster, *own, *([features] if len(own) < len(changes) else [])]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16] if changes else ""
