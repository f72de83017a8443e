"""A state as the inventory that declares it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping
from typing import Any

from .._kinds.kind import Kind
from .._kinds.registry import SECTIONS, initial, shown, unknown_words
from .._model.generated import is_generated_qos
from .._model.objects import (
    ACCOUNT,
    ASSOCIATION,
    BUILT_IN,
    NORMAL,
    PARKING,
    QOS,
    ROOT,
    USER,
    Key,
    State,
    Values,
    differing,
)
from .._model.tree import accounts_by_user

PREFIX = "slurm_policy_"


def as_variables(cluster: str, state: State) -> dict[str, Any]:
    sections = {name: body for name, body in as_policy(state).items() if body or not SECTIONS[name].on_demand}
    variables: dict[str, Any] = {"cluster": cluster, **sections}
    if words := newer_values(state):
        variables["newer_values"] = words
    return {PREFIX + name: value for name, value in variables.items()}


def newer_values(state: State) -> list[str]:
    """The setting with which the flags, preempt modes and admin levels of this state pass without a cluster."""
    words: set[str] = set()
    for key, values in state.items():
        words.update(word for __, word in unknown_words(key.kind, values))
    return sorted(words)


def as_policy(
    state: State, held: Container[tuple[Key, str]] = (), whole: State | None = None
) -> dict[str, dict[str, Any]]:
    """The sections of an inventory, sorted. What a new object would get by itself is left out, as is what is `held`.

    `whole` is the state that this one is a part of.
    """
    whole = whole or state
    accounts = accounts_by_user(whole)
    stated: dict[Key, Values] = {}
    for key in sorted(state):
        if key.name != PARKING.name and not (key.kind == QOS and is_generated_qos(key.name)):
            unusual = differing(_goes_without_saying(key, state[key], accounts), state[key])
            stated[key] = {name: value for name, value in unusual.items() if (key, name) not in held}
    policy = {section: _section(kind, stated) for section, kind in SECTIONS.items()}
    if NORMAL not in whole:
        policy["qos"][NORMAL.name] = {"state": "absent"}
        policy["qos"] = dict(sorted(policy["qos"].items()))
    return policy


def _goes_without_saying(key: Key, values: Values, accounts: Mapping[str, set[str]]) -> Values:
    """The values that an object would have if its declaration left them out."""
    usual = initial(key, values.get("parent", ROOT.name))
    if key.kind == ACCOUNT and key != ROOT:
        usual["parent"] = ROOT.name
    if key.kind == USER:
        # A default is worth stating only where there is a choice.
        choices = accounts.get(key.name, set())
        if len(choices) == 1 or values.get("default_account") not in choices:
            usual["default_account"] = values.get("default_account", "")
        if values.get("default_wckey") == values.get("wckeys"):
            usual["default_wckey"] = values.get("default_wckey", "")
    return usual


def _section(kind: Kind, stated: State) -> dict[str, Any]:
    users_of = _users_of_accounts(stated) if kind.name == ACCOUNT else {}
    section = {}
    for key, values in stated.items():
        if key.kind != kind.name:
            continue
        body = shown(key.kind, values)
        if key.name in users_of:
            body["users"] = users_of[key.name]
        must_be_created = kind.standalone and key not in BUILT_IN
        if body or must_be_created:
            section[key.name] = body
    return section


def _users_of_accounts(stated: State) -> dict[str, list[str] | dict[str, Any]]:
    """Account: what stands under its key `users`."""
    associations: defaultdict[tuple[str, str], dict[str, Values]] = defaultdict(dict)
    for key, values in stated.items():
        if key.kind == ASSOCIATION and (values or key not in BUILT_IN):
            associations[key.name, key.user][key.partition or "*"] = values
    bodies: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for (account, user), by_partition in associations.items():
        bodies[account][user] = _user_body(by_partition)
    return {account: _map_or_names(users) for account, users in bodies.items()}


def _user_body(by_partition: Mapping[str, Values]) -> dict[str, Any]:
    """One user in one account. What all of their associations have in common is said once."""
    first, *rest = by_partition.values()
    common = {name: value for name, value in first.items() if all(other.get(name) == value for other in rest)}
    body = shown(ASSOCIATION, common)
    if list(by_partition) != ["*"]:
        own = {name: shown(ASSOCIATION, differing(common, values)) for name, values in by_partition.items()}
        body["partitions"] = _map_or_names(own)
    return body


def _map_or_names(bodies: dict[str, Any]) -> list[str] | dict[str, Any]:
    return bodies if any(bodies.values()) else list(bodies)
