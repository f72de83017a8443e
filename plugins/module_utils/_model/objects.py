"""Objects, and the state that they make up."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .fields import DELTAS, FIELDS
from .serial import serializable
from .values import items

QOS, ACCOUNT, ASSOCIATION, USER, PARTITION = KINDS = ("qos", "account", "association", "user", "partition")
# What features add. Users declare none of these, and their values are plain text.
CLONE, CONF_LINE, FILE = GENERATED_KINDS = ("generated_partition", "conf_line", "file")


@serializable
class Key(NamedTuple):
    """Names one object. An association's `name` is its account.

    An account is its row in slurmdbd together with its association on this cluster. A user exists for as long as
    they have an association here.
    """

    kind: str
    name: str
    user: str = ""
    partition: str = ""

    def __str__(self) -> str:
        if self.kind != ASSOCIATION:
            return f"{'QOS' if self.kind == QOS else self.kind.replace('_', ' ')} {self.name}"
        return f"association {self.user} in {self.name}" + (f" on {self.partition}" if self.partition else "")

    def order(self) -> tuple[int, Key]:
        return KINDS.index(self.kind), self

    def describe(self) -> dict[str, str]:
        """The key as it stands in results and reports."""
        if self.kind != ASSOCIATION:
            return {"kind": self.kind, "name": self.name}
        return {"kind": self.kind, "account": self.name, "user": self.user, "partition": self.partition}

    @classmethod
    def described(cls, row: Mapping[str, Any]) -> Key:
        return cls(row["kind"], row.get("name") or row["account"], row.get("user", ""), row.get("partition", ""))


# Field name: canonical value. In a State, fields with the empty value are left out.
Values = Mapping[str, str]
State = Mapping[Key, Values]

ROOT = Key(ACCOUNT, "root")
NORMAL = Key(QOS, "normal")
NEVER_REMOVED = frozenset({ROOT, Key(ASSOCIATION, "root", "root"), Key(USER, "root")})
# What a new database has. Of these, only the QOS can be removed, and only by `state: absent`.
BUILT_IN = NEVER_REMOVED | {NORMAL}

# Holds a user's default for a moment, while an association of their real default account is removed.
PARKING = Key(ACCOUNT, "slurm-policy-parking")

_INSTALLED: State = {
    ROOT: {"description": "default root account", "organization": "root", "qos": "normal"},
    NORMAL: {"description": "normal qos default"},
    Key(USER, "root"): {"admin_level": "administrator"},
}


def initial(key: Key, parent: str = "root") -> dict[str, str]:
    """What Slurm gives an object that is created without any field."""
    if key in _INSTALLED:
        return dict(_INSTALLED[key])
    if key.kind == ACCOUNT:
        return {"parent": parent, "description": key.name, "organization": key.name if parent == "root" else parent}
    return {"description": key.name} if key.kind == QOS else {}


def overlaid(values: Values, patch: Values) -> dict[str, str]:
    return {name: value for name, value in {**values, **patch}.items() if value}


def differing(before: Values, after: Values) -> dict[str, str]:
    """The patch that turns `before` into `after`."""
    names = sorted({*before, *after})
    return {name: after.get(name, "") for name in names if before.get(name, "") != after.get(name, "")}


def named_by(kind: str, field: str, value: str) -> Iterator[tuple[str, Key]]:
    """Each member of a value that names another object, with that object."""
    refers = FIELDS[kind][field].refers
    for member in items(value) if refers else ():
        yield member, Key(refers, member.lstrip("+-") if refers == QOS else member)


def references(key: Key, values: Values) -> Iterator[tuple[str, str, Key]]:
    """Field, member and object, for everything that an object names."""
    for field, value in values.items():
        for member, other in named_by(key.kind, field, value):
            yield field, member, other


def is_delta(qos: str) -> bool:
    """Whether an association's `qos` changes the parent's list instead of replacing it."""
    return qos[:1] in ("+", "-")


def shown(kind: str, values: Values) -> dict[str, Any]:
    """Canonical values as a person would declare them, in the table's order."""
    if kind in GENERATED_KINDS:
        return dict(values)
    result: dict[str, Any] = {}
    for name, field in FIELDS[kind].items():
        value = values.get(name)
        if value is None:
            continue
        if name == "qos" and kind != PARTITION and is_delta(value):
            deltas = {key: [member[1:] for member in items(value) if member[0] == sign] for key, sign in DELTAS.items()}
            result.update({key: members for key, members in deltas.items() if members})
        else:
            result[name] = field.type.show(value) if value or field.refers != QOS else "unset"
    return result
