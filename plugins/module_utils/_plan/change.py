"""One change, as people review it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._kinds.registry import shown
from .._model.generated import is_generated_qos
from .._model.objects import GENERATED_KINDS, PARKING, QOS, USER, Key, Values, differing

CREATE, MODIFY, REMOVE, RELEASE = "create", "modify", "remove", "release"
WHOLE_OBJECT: tuple[str, ...] = ("*",)  # in place of the names of fields


@dataclass(frozen=True)
class Change:
    key: Key
    action: str
    before: Values  # of an object that stays, the fields that change
    after: Values
    notes: tuple[str, ...] = ()
    hand_edits: tuple[str, ...] = ()  # the fields that somebody else changed, or "*" for the whole object
    due: tuple[str, ...] = ()  # likewise, those that dates or ended jobs have made due in an inventory that is applied

    @property
    def writes(self) -> bool:
        return self.action != RELEASE or bool(self.after)

    @property
    def is_removal(self) -> bool:
        """Whether it counts towards max_removals. A user only follows their associations."""
        derived = self.key.name == PARKING.name or (self.key.kind == USER and self.action == REMOVE)
        return self.action in (REMOVE, RELEASE) and not derived and not self.is_generated

    def without_due(self) -> Change | None:
        """The part that nobody has reviewed yet."""
        if not self.due:
            return self
        names = [name for name in self.after if name not in self.due]
        if self.due == WHOLE_OBJECT or not (names or self.action == RELEASE):
            return None
        before, after = ({name: values[name] for name in names} for values in (self.before, self.after))
        return replace(self, before=before, after=after, due=())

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
            **({"due": list(self.due)} if self.due else {}),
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
