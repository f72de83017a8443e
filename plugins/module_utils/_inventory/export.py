"""A state as the inventory that declares it."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

from .._kinds.registry import initial, shown, unknown_words
from .._model.generated import is_generated_qos
from .._model.objects import ACCOUNT, ASSOCIATION, BUILT_IN, NORMAL, PARKING, QOS, USER, Key, State, Values, differing
from .._model.tree import accounts_by_user
from .parse import SECTIONS

PREFIX = "slurm_policy_"


def looks_like_template(text: str) -> bool:
    return text.startswith("#jinja2:") or any(mark in text for mark in ("{{", "{%", "{#"))


def as_variables(cluster: str, state: State) -> dict[str, Any]:
    variables: dict[str, Any] = {"cluster": cluster, **as_policy(state)}
    if words := newer_values(state):
        variables["newer_values"] = words
    return {PREFIX + name: value for name, value in variables.items()}


def newer_values(state: State) -> list[str]:
    """The setting with which the flags, preempt modes and admin levels of this state pass without a cluster."""
    return sorted({word for key, values in state.items() for __, word in unknown_words(key.kind, values)})


def as_policy(
    state: State, held: Container[tuple[Key, str]] = (), whole: State | None = None
) -> dict[str, dict[str, Any]]:
    """The sections of an inventory, sorted. What a new object would get by itself is left out, as is what is `held`.

    `whole` is the state that this one is a part of.
    """
    whole = whole or state
    accounts = accounts_by_user(whole)
    state = {
        key: {name: value for name, value in _own(key, values, accounts).items() if (key, name) not in held}
        for key, values in state.items()
        if key.name != PARKING.name and not (key.kind == QOS and is_generated_qos(key.name))
    }
    members: dict[str, dict[str, dict[str, Values]]] = {}
    for key in sorted(state):
        if key.kind == ASSOCIATION and (state[key] or key not in BUILT_IN):
            members.setdefault(key.name, {}).setdefault(key.user, {})[key.partition or "*"] = state[key]

    policy: dict[str, dict[str, Any]] = {}
    for section, kind in SECTIONS.items():
        policy[section] = {}
        for key in sorted(key for key in state if key.kind == kind):
            body = shown(kind, state[key])
            if kind == ACCOUNT and key.name in members:
                body["users"] = _users(members[key.name])
            if body or (key not in BUILT_IN and section in ("qos", "accounts")):
                policy[section][key.name] = body
    if NORMAL not in whole:
        policy["qos"] = dict(sorted({**policy["qos"], NORMAL.name: {"state": "absent"}}.items()))
    return policy


def _own(key: Key, values: Values, accounts: Mapping[str, set[str]]) -> dict[str, str]:
    parent = values.get("parent", "root")
    usual = initial(key, parent)
    if key.kind == ACCOUNT and parent != "root":
        usual["parent"] = "root"
    if key.kind == USER:
        # A default is worth stating only where there is a choice.
        choices = accounts.get(key.name, set())
        if len(choices) == 1 or values.get("default_account") not in choices:
            usual["default_account"] = values.get("default_account", "")
        if values.get("default_wckey") == values.get("wckeys"):
            usual["default_wckey"] = values.get("default_wckey", "")
    return differing(usual, values)


def _users(members: Mapping[str, Mapping[str, Values]]) -> list[str] | dict[str, Any]:
    bodies = {user: _member(partitions) for user, partitions in members.items()}
    return bodies if any(bodies.values()) else list(bodies)


def _member(partitions: Mapping[str, Values]) -> dict[str, Any]:
    """One user in one account. What all of their associations have in common is said once."""
    first, *rest = partitions.values()
    common = {name: value for name, value in first.items() if all(other.get(name) == value for other in rest)}
    body = shown(ASSOCIATION, common)
    if list(partitions) != ["*"]:
        own = {name: shown(ASSOCIATION, differing(common, values)) for name, values in partitions.items()}
        body["partitions"] = own if any(own.values()) else list(own)
    return body
