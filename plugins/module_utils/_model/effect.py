"""What a plan changes for people."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

LOSES_ACCESS, GAINS_ACCESS, LIMIT, DEFAULT_QOS, NO_EFFECT = KINDS = (
    "loses_access",
    "gains_access",
    "limit",
    "default_qos",
    "none",
)


class What(NamedTuple):
    """People for whom this is equal share an Effect."""

    kind: str
    message: str
    # Of a limit.
    field: str = ""
    tres: str = ""
    before: str = ""
    after: str = ""


class Effect(NamedTuple):
    what: What
    accounts: Mapping[str, Sequence[str]]  # the users in each. Empty if it is about a QOS, an account or a partition.

    def to_json(self) -> dict[str, Any]:
        told = {name: value for name, value in self.what._asdict().items() if value}
        users = sorted({user for members in self.accounts.values() for user in members})
        return {**told, "users": users, "accounts": self.accounts}
