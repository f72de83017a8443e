"""An account: its row in slurmdbd, which all clusters share, together with its association on this cluster."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from .._model.cluster import Facts, Live
from .._model.command import Command
from .._model.declared import Declared
from .._model.errors import BadValue, Problem, SlurmError
from .._model.fields import Field, by_name
from .._model.names import parse_name
from .._model.objects import ACCOUNT, ASSOCIATION, NORMAL, PARKING, ROOT, USER, Key, State, Values, overlaid
from .._model.releases import ACCOUNTS_HAVE_FLAGS
from .._model.steps import Create, Delete, Modify
from .._model.tree import ancestors
from .._model.values import Name, Names, items, joined
from .._model.vocabulary import AccountFlags
from . import association
from .coordinators import USERS_ARE_COORDS, unnamed_posts
from .kind import Backend, Checks, Kind, Module, Section
from .limits import TEXT
from .load_file import add_or_load
from .reading import Database, Query, supported
from .writing import (
    Destination,
    add_by_name,
    chunks,
    delete_by_name,
    members_gained,
    members_lost,
    modify_by_name,
    sacctmgr,
    word,
)

_FLAGS = {
    USERS_ARE_COORDS: ACCOUNTS_HAVE_FLAGS,
}

# fmt: off
_FIELDS = by_name(
    Field("parent", "Parent ParentName", Name("an account"),
          "The account above. A new account gets root.", column="ParentName", refers=ACCOUNT),
    Field("description", "Description", TEXT, "What the account is for. A new account gets its name.", shared=True),
    Field("organization", "Organization", TEXT,
          "Whom the account belongs to. A new account gets its parent's name, or its own under root.", shared=True),
    Field("coordinators", "Coordinators", Names("user names", partial(parse_name, keep_case=True)),
          "The exact list of users who manage this account and those below it.", refers=USER, shared=True),
    Field("flags", "Flags", AccountFlags("an account flag", _FLAGS),
          "The exact set of flags. With UsersAreCoords, each of the account's users is a coordinator of it.",
          needs=ACCOUNTS_HAVE_FLAGS, shared=True, exclusive=False),
    *association.FIELDS.values(),
)
# fmt: on


def _parse_name(name: object, keep_user_case: bool) -> str:
    parsed = parse_name(name)
    if parsed == PARKING.name:
        raise BadValue("this name is reserved for an account that exists only during a run. Choose another.")
    return parsed


def _initial(key: Key, parent: str) -> Values:
    if key == ROOT:
        return {"description": "default root account", "organization": "root", "qos": NORMAL.name}
    return {"parent": parent, "description": key.name, "organization": key.name if parent == ROOT.name else parent}


# Checks


def _check_field(key: Key, name: str, value: str) -> None:
    if name == "parent" and not value:
        raise BadValue("this cannot be cleared. Name an account, or leave the field out.")
    if name == "parent" and key == ROOT:
        raise BadValue("root has no parent. Leave the field out.")


def _new_cycles(declared: Declared, state: State, before: State) -> Iterator[Problem]:
    for key, values in state.items():
        if key.kind == ACCOUNT and values.get("parent") != before.get(key, {}).get("parent"):
            above = ancestors(state, key)
            if key in above:
                cycle = " > ".join(account.name for account in [key, *above])
                message = f"the parents form a cycle: {cycle}. Give one another parent."
                yield Problem(declared.path(key, "parent"), message)


# Reading


def _query_rows(facts: Facts) -> Query:
    shared = [field for field in _FIELDS.values() if field.shared]
    return Query(("account", "WithCoordinators"), ("Account",), supported(shared, facts))


def _queries(facts: Facts) -> list[Query]:
    return [association.query_here(facts), _query_rows(facts)]


def _read(database: Database) -> Live:
    query = _query_rows(database.facts)
    rows = {Key(ACCOUNT, row["Account"]): query.values_in(row) for row in database.rows(query)}
    here = _accounts_here(database, rows)
    if ROOT not in here:
        cluster = database.facts.cluster
        raise SlurmError(
            f"slurmdbd has no cluster {cluster}, or hides it from this user. "
            f"Run as root or SlurmUser, or run `sacctmgr add cluster {cluster}`."
        )
    accounts = _with_named_coordinators(database, {**rows, **here})
    return Live(
        objects={key: accounts[key] for key in here},
        dormant={key: values for key, values in accounts.items() if key not in here},
    )


def _accounts_here(database: Database, rows: State) -> State:
    """The accounts that have an association on this cluster, with the values of that and of their row."""
    query = association.query_here(database.facts)
    accounts = {}
    for own in database.rows(query):
        if own["User"]:
            continue
        key = Key(ACCOUNT, own["Account"])
        row = rows.get(key, {})
        # The association's UsersAreCoords is the one that acts. The row's differs after some deletions.
        flags = set(items(row.get("flags", ""))) - {USERS_ARE_COORDS}
        if USERS_ARE_COORDS in association.flags_in(own):
            flags.add(USERS_ARE_COORDS)
        accounts[key] = overlaid(query.values_in(own), {"parent": own["ParentName"], **row, "flags": joined(flags)})
    return accounts


def _with_named_coordinators(database: Database, accounts: State) -> State:
    unnamed = unnamed_posts(database, accounts)
    result = {}
    for key, values in accounts.items():
        named = [user for user in items(values.get("coordinators", "")) if (user, key.name) not in unnamed]
        result[key] = overlaid(values, {"coordinators": joined(named)})
    return result


def _unexpressed(database: Database, live: Live) -> Iterator[tuple[str, list[str]]]:
    found = []
    for key, values in live.objects.items():
        if key.kind == ACCOUNT:
            coordinators = items(values.get("coordinators", ""))
            if any(Key(USER, name) not in live.objects for name in coordinators):
                found.append(str(key))
    yield "with a coordinator who has no association on this cluster", found


# Writing


def _create(step: Create, destination: Destination) -> list[Command]:
    objects = {key: association.tree_assignments(_FIELDS, values, {}) for key, values in step.objects.items()}
    parents = {key: values["parent"] for key, values in step.objects.items()}
    return add_or_load(
        objects, parents, destination.cluster, lambda some: add_by_name("account", some, destination.cluster_word)
    )


def _modify(step: Modify, destination: Destination) -> Iterator[Command]:
    changes = {}
    for key, patch in step.patches.items():
        rest = {name: value for name, value in patch.items() if name != "coordinators"}
        if rest:
            changes[key] = association.tree_assignments(_FIELDS, rest, step.before[key])
    for accounts, users in members_gained(step, "coordinators"):
        yield sacctmgr("add", "coordinator", word("account", accounts), word("names", users))
    yield from _renew_flags(step)
    # Without `user=`, Slurm checks an account's users against the account's default QOS.
    yield from modify_by_name("account", changes, destination.cluster_word, "user=")
    for accounts, users in members_lost(step, "coordinators"):
        yield sacctmgr("delete", "coordinator", word("account", accounts), word("names", users))


def _renew_flags(step: Modify) -> Iterator[Command]:
    """slurmdbd takes UsersAreCoords off only if its cache has it, and a change to the parent wipes it there."""
    losing = []
    for key, patch in step.patches.items():
        had_flag = USERS_ARE_COORDS in items(step.before[key].get("flags", ""))
        if had_flag and "flags" in patch and USERS_ARE_COORDS not in items(patch["flags"]):
            losing.append(key.name)
    for names in chunks(losing):
        yield sacctmgr("modify", "account", "where", word("name", names), "set", f"Flags={USERS_ARE_COORDS}")


def _delete(step: Delete, destination: Destination) -> Iterator[Command]:
    if step.keep_rows:
        # From 25.11, only a condition on the partition keeps slurmdbd from reading _ and % as wildcards.
        return delete_by_name("account", step.keys, destination.cluster_word, "partition=")
    return delete_by_name("account", step.keys)


KIND = Kind(
    name=ACCOUNT,
    fields=_FIELDS,
    reference_title="Further fields of an account",
    section=Section("accounts", "Accounts by name.", "A map of account names to their fields and users."),
    backend=Backend(_queries, _read, _create, _modify, _delete, _unexpressed),
    exclusive_word="accounts",
    ignore_word="accounts",
    modules={
        "account": Module(
            names={"name": {"type": "str", "required": True, "description": "The name of the account."}},
            state_doc="Whether the account exists.",
            settings=("max_removals",),
        )
    },
    shorthands=association.DELTA_FIELDS,
    extends=ASSOCIATION,
    parse_name=_parse_name,
    initial=_initial,
    checks=Checks(field=_check_field, cycles=_new_cycles),
)
