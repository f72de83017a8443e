"""A user. They exist for as long as they have an association on this cluster, so none is created by itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from .._model.cluster import Facts, Live
from .._model.command import Command
from .._model.errors import BadValue, Problem, listed, suggestion
from .._model.fields import Field, by_name
from .._model.names import lower, parse_name
from .._model.objects import ACCOUNT, USER, Key, Values
from .._model.releases import SUPPORTED
from .._model.steps import Create, Delete, Modify
from .._model.tree import accounts_by_user
from .._model.values import Name, Names, items, joined
from .._model.vocabulary import AdminLevel
from . import association
from .kind import Backend, Checks, Kind, Proposal, Section
from .reading import Database, Query, supported
from .writing import (
    Assignments,
    Destination,
    assignments_for,
    delete_by_name,
    grouped,
    members_gained,
    members_lost,
    modify_by_name,
    sacctmgr,
    word,
)

_ADMIN_LEVELS = {
    "operator": SUPPORTED,
    "administrator": SUPPORTED,
}

# fmt: off
_FIELDS = by_name(
    Field("default_account", "DefaultAccount", Name("an account"),
          "The account of jobs that ask for none. A new user gets their first by name.", refers=ACCOUNT),
    Field("admin_level", "AdminLevel", AdminLevel("an admin level", _ADMIN_LEVELS),
          "The user's rights in Slurm.", shared=True),
    Field("wckeys", "WCKeys", Names("WCKeys"), "The exact list of the user's workload keys."),
    Field("default_wckey", "DefaultWCKey", Name("a WCKey"),
          "The WCKey of jobs that ask for none. Without one, the user gets their first by name."),
)
# fmt: on


def _initial(key: Key, parent: str) -> Values:
    return {"admin_level": "administrator"} if key.name == "root" else {}


# Checks


def _check_field(key: Key, name: str, value: str) -> None:
    if name == "default_account" and not value:
        raise BadValue("this cannot be cleared. Name an account, or leave the field out.")


def _check_structure(proposal: Proposal) -> Iterator[Problem]:
    for key in proposal.declared.present:
        if key.kind == USER and key not in proposal.objects:
            hint = suggestion(key.name, proposal.names_of(USER))
            message = f"{key} would have no association on this cluster.{hint} Add them to an account's users."
            yield proposal.problem(key, "", message)


def _check_values(proposal: Proposal) -> Iterator[Problem]:
    if proposal.facts.keep_user_case:
        yield from _namesakes(proposal)
    yield from _impossible_defaults(proposal)


def _namesakes(proposal: Proposal) -> Iterator[Problem]:
    """Under PreserveCaseUser, slurmdbd keeps a name's letter case, but its database does not tell by it."""
    known = [*proposal.live.objects, *proposal.live.dormant]
    spellings = {lower(key.name): key.name for key in known if key.kind == USER}
    for key in proposal.declared.present:
        other = spellings.setdefault(lower(key.user), key.user)
        if other != key.user:
            yield proposal.problem(key, "", f"slurmdbd would take {key.user} for its user {other}. Spell it that way.")


def _impossible_defaults(proposal: Proposal) -> Iterator[Problem]:
    accounts = accounts_by_user(proposal.objects)
    for key, given in proposal.declared.present.items():
        if key.kind != USER or key not in proposal.objects:
            continue
        choices_by_field = {
            "default_account": sorted(accounts[key.name]),
            "default_wckey": items(proposal.objects[key].get("wckeys", "")),
        }
        for name, choices in choices_by_field.items():
            if name in given and given[name] not in (choices or [""]):
                todo = f"Choose one of {listed(choices)}" if choices else "Give them wckeys"
                yield proposal.problem(key, name, f"{key} cannot have {given[name] or 'no value'} as {name}. {todo}.")


# Reading


_WCKEYS_ANYWHERE = Query(("wckey",), ("ID",))
# For a column of defaults, slurmdbd compares each user with each other's association: 20 s for 20,000 users.
_DEFAULT_WCKEYS = Query(("user",), ("User",), (_FIELDS["default_wckey"],))


def _query_rows(facts: Facts) -> Query:
    apart = ("default_account", "wckeys", "default_wckey")
    in_row = [field for field in _FIELDS.values() if field.name not in apart]
    return Query(("user",), ("User",), supported(in_row, facts))


def _query_wckeys(facts: Facts) -> Query:
    return Query(("wckey", f"cluster={facts.cluster}"), ("User", "WCKey"))


def _queries(facts: Facts) -> list[Query]:
    return [association.query_here(facts), _query_rows(facts), _query_wckeys(facts), _WCKEYS_ANYWHERE]


def _read(database: Database) -> Live:
    query = _query_rows(database.facts)
    users = defaultdict(dict, {row["User"]: query.values_in(row) for row in database.rows(query)})
    if database.rows(_WCKEYS_ANYWHERE):
        for row in database.rows(_DEFAULT_WCKEYS):
            users[row["User"]].update(_DEFAULT_WCKEYS.values_in(row))
    for marked in sorted(association.marked_as_default(database)):
        users[marked.user].setdefault("default_account", marked.name)
    for name, wckeys in _wckeys_by_user(database).items():
        users[name]["wckeys"] = joined(wckeys)
    here = dict.fromkeys(row["User"] for row in association.rows_here(database) if row["User"])
    return Live(
        objects={Key(USER, name): users[name] for name in here},
        dormant={Key(USER, name): values for name, values in users.items() if name not in here},
    )


def _wckeys_by_user(database: Database) -> dict[str, list[str]]:
    wckeys: defaultdict[str, list[str]] = defaultdict(list)
    for row in database.rows(_query_wckeys(database.facts)):
        # Slurm itself adds one with a star for each job that names none.
        if row["WCKey"] and not row["WCKey"].startswith("*"):
            wckeys[row["User"]].append(row["WCKey"])
    return wckeys


def _unexpressed(database: Database, live: Live) -> Iterator[tuple[str, list[str]]]:
    users = {key.name: values for key, values in live.objects.items() if key.kind == USER}
    no_account = [name for name, values in users.items() if "default_account" not in values]
    no_wckey = [name for name, values in users.items() if "wckeys" in values and "default_wckey" not in values]
    yield "without a default account, which a rebuild gives them", no_account
    yield "with WCKeys but no default one, which a rebuild gives them", no_wckey


# Writing


def _create(step: Create, destination: Destination) -> list[Command]:
    """The command for a user's first association creates them too."""
    return []


def _modify(step: Modify, destination: Destination) -> Iterator[Command]:
    # sacctmgr sends a user's fields down different paths, so each has its own command.
    changes: list[tuple[Key, Assignments]] = []
    for key, patch in step.patches.items():
        before = step.before[key]
        for name, value in _fields_to_set(patch, before).items():
            changes.append((key, assignments_for(_FIELDS, {name: value}, before)))
    for users, wckeys in members_gained(step, "wckeys"):
        yield sacctmgr("add", "user", word("name", users), destination.cluster_word, word("wckey", wckeys))
    for assignments, keys in grouped(changes).items():
        # With a cluster, Slurm leaves a user's admin level alone.
        where = [] if "AdminLevel" in dict(assignments) else [destination.cluster_word]
        yield from modify_by_name("user", dict.fromkeys(keys, assignments), *where)
    for users, wckeys in members_lost(step, "wckeys"):
        yield sacctmgr("delete", "user", word("name", users), destination.cluster_word, word("wckey", wckeys))


def _fields_to_set(patch: Values, before: Values) -> Values:
    """What `modify user` has to set, between the commands that add and delete WCKeys."""
    values = {name: value for name, value in patch.items() if name != "wckeys"}
    if _in_passing(before, patch) and "default_wckey" in before:
        values.setdefault("default_wckey", before["default_wckey"])
    if values.get("default_wckey") == "":
        del values["default_wckey"]  # it goes with the last WCKey
    return values


def _in_passing(before: Values, after: Values) -> list[tuple[str, str]]:
    """24.11 makes a new WCKey the default, until the next command sets that."""
    new_wckeys = set(items(after.get("wckeys", ""))) - set(items(before.get("wckeys", "")))
    return [("default_wckey", wckey) for wckey in sorted(new_wckeys)]


def _delete(step: Delete, destination: Destination) -> Iterator[Command]:
    if step.keep_rows:
        return delete_by_name("user", step.keys, destination.cluster_word)
    return delete_by_name("user", step.keys)


def rename_command(old: str, new: str) -> Command:
    """It renames the user on every cluster of the database."""
    return sacctmgr("modify", "user", "where", word("name", old), "set", word("NewName", new))


KIND = Kind(
    name=USER,
    fields=_FIELDS,
    reference_title="Fields of a user",
    section=Section("users", "Settings of users who have an association.", "A map of user names to their fields."),
    backend=Backend(_queries, _read, _create, _modify, _delete, _unexpressed),
    exclusive_word="accounts",
    ignore_word="users",
    standalone=False,
    parse_name=parse_name,
    initial=_initial,
    in_passing=_in_passing,
    checks=Checks(field=_check_field, structure=_check_structure, values=_check_values),
)
