"""Objects, and the state that they make up."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from .serial import serializable

# The kinds that code outside their own files names.
QOS, ACCOUNT, ASSOCIATION, USER, PARTITION = "qos", "account", "association", "user", "partition"
RESERVATION = "reservation"
# What features add.
GENERATED_PARTITION, CONF_LINE, FILE = "generated_partition", "conf_line", "file"
# Dated entries. A plan lists a change to one, since a later run carries that out without a review.
TEMPORARY, ALLOCATION = DATED_KINDS = ("temporary_entry", "allocation")
# Slurm holds none of these as an object, and their values are plain text.
GENERATED_KINDS = (GENERATED_PARTITION, CONF_LINE, FILE, *DATED_KINDS)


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
        if self.kind == ASSOCIATION:
            place = f" on {self.partition}" if self.partition else ""
            return f"association {self.user} in {self.name}{place}"
        noun = "QOS" if self.kind == QOS else self.kind.replace("_", " ")
        return f"{noun} {self.name}"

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

NAME = "name"  # no field, but the change that renames a user has it like one

ROOT = Key(ACCOUNT, "root")
NORMAL = Key(QOS, "normal")
NEVER_REMOVED = frozenset({ROOT, Key(ASSOCIATION, "root", "root"), Key(USER, "root")})
# What a new database has. Of these, only the QOS can be removed, and only by `state: absent`.
BUILT_IN = NEVER_REMOVED | {NORMAL}

# Holds a user's default for a moment, while an association of their real default account is removed.
PARKING = Key(ACCOUNT, "slurm-policy-parking")


def overlaid(values: Values, patch: Values) -> dict[str, str]:
    return {name: value for name, value in {**values, **patch}.items() if value}


def differing(before: Values, after: Values) -> dict[str, str]:
    """The patch that turns `before` into `after`."""
    if before == after:
        return {}
    names = sorted({*before, *after})
    return {name: after.get(name, "") for name in names if before.get(name, "") != after.get(name, "")}


def is_delta(qos: str) -> bool:
    """Whether an association's `qos` changes the parent's list instead of replacing it."""
    return qos[:1] in ("+", "-")
