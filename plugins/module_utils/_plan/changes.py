"""What a run changes: the list that people review, and its id."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._kinds.registry import in_list_order, references, shown
from .._model.cluster import Live, visible
from .._model.generated import is_generated_qos
from .._model.objects import GENERATED_KINDS, PARKING, PARTITION, QOS, USER, Key, Values, differing
from .._model.record import ABSENT, PRESENT, Entry
from .ownership import Ownership
from .target import UNDECLARED, Target

CREATE, MODIFY, REMOVE, RELEASE = "create", "modify", "remove", "release"
_NO_ENTRY = Entry()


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
        if before is None or after is None:
            if before != after:
                yield cls(key, CREATE if before is None else REMOVE, before or {}, after or {}, notes)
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
        if self.action in (CREATE, REMOVE):
            (new if self.action == CREATE else old)["state"] = "present"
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
    return "".join(f"{name}: {one_line(values[name])}\n" for name in sorted(values, key=lambda name: name != "state"))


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
        entry = ownership.mine.get(key, _NO_ENTRY)
        notes = tuple(target.notes.get(key, ()))
        if key not in live.objects:
            by_hand = entry.named == PRESENT
            changes.append(Change(key, CREATE, {}, target.objects[key], notes, ("*",) * by_hand))
            continue
        if key not in target.objects:
            reason = target.removed[key]
            by_hand = entry.named == ABSENT or (reason == UNDECLARED and applied_exclusive and not entry.named)
            changes.append(Change(key, REMOVE, live.objects[key], {}, (reason,), ("*",) * by_hand))
            continue
        now = live.objects[key]
        stale = _stale(key, live, target, entry) if key.kind == PARTITION else {}
        if stale:
            now, notes = {**now, **stale}, (*notes, f"slurmctld differs from slurm.conf in {', '.join(stale)}")
        patch = differing(now, target.objects[key])
        if key in target.released:
            notes = (*notes, "no longer declared; it stays")
        elif not patch:
            continue
        swept = applied_exclusive and ownership.clears(key)
        edits = tuple(
            name
            for name in patch
            if (name in entry.claims and entry.claims[name].wrote != now.get(name, ""))
            or (swept and name not in entry.claims and not ownership.declares(key, name))
        )
        action = RELEASE if key in target.released else MODIFY
        changes.append(Change(key, action, {name: now.get(name, "") for name in patch}, patch, notes, edits))
    return changes


def _stale(key: Key, live: Live, target: Target, entry: Entry) -> dict[str, str]:
    """The running values of the fields that matter, where slurm.conf is right already and slurmctld is not."""
    running, wanted = live.running.get(key, {}), target.objects[key]
    names = {*entry.claims, *target.managed.get(key, ())}
    names.update(name for name, __, other in references(key, running) if other in target.removed)
    return {
        name: running.get(name, "")
        for name in sorted(names)
        if live.objects[key].get(name, "") == wanted.get(name, "")
        and running.get(name, "") != visible(wanted).get(name, "")
        and running.get(name, "") != wanted.get(name, "")
        and not (name == "deny_qos" and ("allow_qos" in wanted or "allow_qos" in running))
    }


def digest(cluster: str, changes: Sequence[Change], features: object) -> str:
    """For the plan id. It covers the intended changes alone, and is empty if there are none.

    How much of a feature can go depends on the queue. So `features`, the state that they are heading for, stands in.
    """
    own = [[change.key, change.action, change.before, change.after] for change in changes if not change.is_generated]
    content = [cluster, *own, *([features] if len(own) < len(changes) else [])]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16] if changes else ""
