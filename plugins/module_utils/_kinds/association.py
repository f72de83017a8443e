"""An association: one user in one account, on one partition or on none.

Each account has an association too, with the same fields. So the account's file builds on this one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from .._model.cluster import Facts, Live
from .._model.command import Command
from .._model.declared import Declared
from .._model.errors import Problem, listed
from .._model.fields import Field, by_name
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, ROOT, USER, Key, State, Values, is_delta
from .._model.releases import ACCOUNTS_HAVE_FLAGS, ASSOCIATIONS_HAVE_COMMENTS, ASSOCIATIONS_HAVE_LINEAGES
from .._model.steps import Create, Delete, Modify
from .._model.tree import ACCESS_FIELDS, Access, all_access, ancestors
from .._model.values import Fairshare, items
from .._model.vocabulary import Flags
from .kind import Backend, Checks, Kind, Module, Proposal
from .limits import COUNT, LIMITS, QOS_LIST, QOS_NAME, TEXT, TRES
from .load_file import add_or_load
from .reading import Database, Query, Row, canonical, supported
from .writing import Assignments, Destination, assignments_for, chunks, grouped, sacctmgr, word, words

# fmt: off
FIELDS = by_name(
    Field("fairshare", "Fairshare Share Shares", Fairshare(blank="1"), "Shares of the parent's fairshare."),
    Field("priority", "Priority", COUNT, "The association factor of job priority."),
    Field("qos", "QOS QosLevel", QOS_LIST,
          "The exact list of QOS that jobs may use. Without one, the parent's list applies.",
          refers=QOS, when_empty="the parent's list applies"),
    Field("default_qos", "DefaultQOS DefQOS", QOS_NAME, "The QOS of jobs that ask for none.", refers=QOS),
    *LIMITS,
    Field("max_jobs", "MaxJobs", COUNT, "Most running jobs of one association."),
    Field("max_jobs_accrue", "MaxJobsAccrue", COUNT, "Most pending jobs of one association that gain age priority."),
    Field("max_submit_jobs", "MaxSubmitJobs MaxSubmit", COUNT, "Most pending and running jobs of one association."),
    Field("max_tres_run_mins", "MaxTRESRunMins", TRES,
          "Most TRES minutes that one association's running jobs have left. Slurm stores it but does not enforce it."),
    Field("comment", "Comment", TEXT, "A note on the association.", needs=ASSOCIATIONS_HAVE_COMMENTS),
)
# fmt: on

# Slurm keeps an association's own QOS list, or its changes to the parent's list, in one field. So these two are other
# ways to declare `qos`, whose canonical members then start with the sign.
DELTAS = {"qos_add": "+", "qos_remove": "-"}
DELTA_FIELDS = (
    Field("qos_add", "", QOS_LIST, "QOS that jobs may use beyond the parent's list. Not together with qos."),
    Field("qos_remove", "", QOS_LIST, "QOS of the parent's list that jobs may not use. Not together with qos."),
)


def shown_deltas(qos: str) -> dict[str, list[str]]:
    """A delta, as qos_add and qos_remove."""
    shown = {}
    for name, sign in DELTAS.items():
        members = [member[1:] for member in items(qos) if member[0] == sign]
        if members:
            shown[name] = members
    return shown


# Checks. They cover the associations of accounts too.


def _check_offline(declared: Declared) -> Iterator[Problem]:
    for key, values in declared.present.items():
        has_own_list = key.kind in (ACCOUNT, ASSOCIATION) and values.get("qos") and not is_delta(values["qos"])
        if has_own_list and Access().below(values).stranded:
            yield Problem(declared.path(key, "default_qos"), _stranded(str(key), values["default_qos"]))


def _check_inheritance(proposal: Proposal) -> Iterator[Problem]:
    """Associations that would be left without their default QOS."""
    stranded = [(key, access) for key, access in all_access(proposal.objects, ROOT) if access.stranded]
    if not stranded:
        return
    before = dict(all_access(proposal.live.objects, ROOT))
    # The object and field that cause a fault, and the default QOS that is out of reach: whom that affects.
    faults: defaultdict[tuple[tuple[Key, str], str], list[Key]] = defaultdict(list)
    for key, access in stranded:
        changes = _access_values(proposal.live.objects, key) != _access_values(proposal.objects, key)
        was_stranded = key in before and before[key].stranded
        if changes or not was_stranded:
            faults[_cause(proposal, key), access.default].append(key)
    for ((cause, field), default), keys in sorted(faults.items()):
        yield proposal.problem(cause, field, _stranded(listed(sorted(keys)), default))


def _access_values(state: State, key: Key) -> list[str | None]:
    return [state.get(key, {}).get(name) for name in ACCESS_FIELDS]


def _cause(proposal: Proposal, key: Key) -> tuple[Key, str]:
    """The nearest declared field that bears on an association's access."""
    for holder in (key, *ancestors(proposal.objects, key)):
        for name in ("default_qos", "qos", "parent"):
            if name in proposal.declared.present.get(holder, {}):
                return holder, name
    return key, ""


def _stranded(who: str, default: str) -> str:
    return (
        f"{who} would have the default QOS {default} without access to it. Add it to qos, or set another default_qos."
    )


# Reading

_CLUSTERS = Query(("cluster",), ("Cluster",))
_ANY_FLAGS = Flags("a flag", {})


def query_here(facts: Facts) -> Query:
    """This cluster's associations. Ids repeat from one cluster to the next, and others' limits are of no interest."""
    columns = ["ID", "Account", "User", "Partition", "ParentName"]
    if ASSOCIATIONS_HAVE_LINEAGES.holds_on(facts.version):
        columns.append("Lineage")
    if ACCOUNTS_HAVE_FLAGS.holds_on(facts.version):
        columns.append("Flags")
    selection = ("association", "WOPLimits", "WithRawQOS", f"cluster={facts.cluster}")
    return Query(selection, tuple(columns), supported(FIELDS.values(), facts))


def _query_defaults(facts: Facts) -> Query:
    return Query(("association", "OnlyDefaults", "WOPLimits", f"cluster={facts.cluster}"), ("ID", "User"))


def _queries(facts: Facts) -> list[Query]:
    return [query_here(facts), _query_defaults(facts), _CLUSTERS]


def rows_here(database: Database) -> Sequence[Row]:
    return database.rows(query_here(database.facts))


def rows_elsewhere(database: Database) -> Sequence[Row]:
    """The associations on slurmdbd's other clusters."""
    others = [row["Cluster"] for row in database.rows(_CLUSTERS) if row["Cluster"] != database.facts.cluster]
    if not others:
        return []
    columns = ["Cluster", "Account", "User", "QOS", "DefaultQOS"]
    if ASSOCIATIONS_HAVE_LINEAGES.holds_on(database.facts.version):
        columns.append("Lineage")
    selection = ("association", "WOPLimits", "WithRawQOS", f"cluster={','.join(others)}")
    return database.rows(Query(selection, tuple(columns)))


def marked_as_default(database: Database) -> frozenset[Key]:
    """The associations that carry their user's default mark."""
    ids = {row["ID"] for row in database.rows(_query_defaults(database.facts)) if row["User"]}
    return frozenset(_key_of(row) for row in rows_here(database) if row["ID"] in ids)


def flags_in(row: Row) -> list[str]:
    return items(canonical(_ANY_FLAGS, row.get("Flags", "")))


def _key_of(row: Row) -> Key:
    if row["User"]:
        return Key(ASSOCIATION, row["Account"], row["User"], row["Partition"])
    return Key(ACCOUNT, row["Account"])


def _read(database: Database) -> Live:
    query = query_here(database.facts)
    rows = {_key_of(row): row for row in database.rows(query)}
    other_rows = rows_elsewhere(database)
    return Live(
        objects={key: query.values_in(row) for key, row in rows.items() if key.kind == ASSOCIATION},
        ids={key: row["ID"] for key, row in rows.items()},
        defaults=marked_as_default(database),
        elsewhere=_used_by(other_rows),
        lineages={key: row["Lineage"] for key, row in rows.items() if "Lineage" in row},
        other_lineages=frozenset(row.get("Lineage", "") for row in other_rows),
    )


def _used_by(other_rows: Sequence[Row]) -> dict[Key, str]:
    """The users, accounts and QOS that other clusters use, each with the first such cluster."""
    used: dict[Key, str] = {}
    for row in other_rows:
        holder = Key(USER, row["User"]) if row["User"] else Key(ACCOUNT, row["Account"])
        used.setdefault(holder, row["Cluster"])
        for name in items(row["QOS"]) + items(row["DefaultQOS"]):
            used.setdefault(Key(QOS, name.lstrip("+-")), row["Cluster"])
    return used


def _unexpressed(database: Database, live: Live) -> Iterator[tuple[str, list[str]]]:
    found = []
    for row in rows_here(database):
        for flag in flags_in(row):
            key = _key_of(row)
            if flag not in items(live.objects[key].get("flags", "")):
                found.append(f"{key} ({flag})")
    yield "with a flag on their association that no field holds", found


# Writing


def tree_assignments(fields: Mapping[str, Field], patch: Values, before: Values) -> Assignments:
    """For an association or an account. Slurm adds a delta to the one that is there, so only new members are sent."""
    if is_delta(patch.get("qos", "")):
        old_members = items(before.get("qos", ""))
        patch = {**patch, "qos": ",".join(member for member in items(patch["qos"]) if member not in old_members)}
    return assignments_for(fields, patch, before)


def _create(step: Create, destination: Destination) -> list[Command]:
    objects = {key: tree_assignments(FIELDS, values, {}) for key, values in step.objects.items()}
    parents = {key: key.name for key in objects}
    return add_or_load(objects, parents, destination.cluster, lambda some: _add(some, destination))


def _add(objects: Mapping[Key, Assignments], destination: Destination) -> Iterator[Command]:
    groups: defaultdict[tuple[str, str, Assignments], list[str]] = defaultdict(list)
    for key, assignments in objects.items():
        groups[key.name, key.partition, assignments].append(key.user)
    for (account, partition, assignments), users in groups.items():
        where = [destination.cluster_word, word("account", account)]
        if partition:
            where.append(word("partition", partition))
        for names in chunks(users):
            yield sacctmgr("add", "user", word("name", names), *where, *words(assignments))


def _modify(step: Modify, destination: Destination) -> Iterator[Command]:
    changes = {key: tree_assignments(FIELDS, patch, step.before[key]) for key, patch in step.patches.items()}
    for assignments, keys in grouped(changes.items()).items():
        for conditions in _conditions_for(keys, destination):
            yield sacctmgr("modify", "user", "where", *conditions, "set", *words(assignments))


def _delete(step: Delete, destination: Destination) -> Iterator[Command]:
    if step.keep_rows:
        yield from _delete_through_accounts(step.keys, destination)
        return
    for conditions in _conditions_for(step.keys, destination):
        yield sacctmgr("delete", "user", "where", *conditions)


def _delete_through_accounts(keys: Sequence[Key], destination: Destination) -> Iterator[Command]:
    """Unlike `delete user`, `delete account` leaves the row of a user whose last association it deletes."""
    partitions: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for key in sorted(keys):
        partitions[key.name, key.user].append(word("partition", key.partition))
    for (account, user), partition_words in partitions.items():
        conditions = [word("name", account), word("user", user), destination.cluster_word, *partition_words]
        yield sacctmgr("delete", "account", "where", *conditions)


def _conditions_for(keys: Sequence[Key], destination: Destination) -> Iterator[list[str]]:
    """The conditions of as few commands as select exactly these associations."""
    chosen: defaultdict[str, dict[str, set[str]]] = defaultdict(dict)  # partition, then user: their accounts
    for key in keys:
        chosen[key.partition].setdefault(key.user, set()).add(key.name)
    for partition, accounts_by_user in sorted(chosen.items()):
        for users, accounts in _exact_selections(partition, accounts_by_user, destination):
            # An empty partition selects the association without one. No partition would select them all.
            yield [
                word("name", users),
                destination.cluster_word,
                word("account", accounts),
                word("partition", partition),
            ]


def _exact_selections(
    partition: str, chosen: Mapping[str, set[str]], destination: Destination
) -> Iterator[tuple[str, str]]:
    """Lists of users and of accounts. A command selects each association of any of the users in any of the accounts.

    Users for whom that hits only chosen associations share one command. The others get one for each account.
    """
    all_accounts = set().union(*chosen.values())
    together = []
    apart: defaultdict[str, list[str]] = defaultdict(list)
    for user, accounts in chosen.items():
        if destination.accounts_of.get((user, partition), set()) & all_accounts == accounts:
            together.append(user)
        else:
            for account in accounts:
                apart[account].append(user)
    for users in chunks(together):
        their_accounts = set().union(*(chosen[user] for user in items(users)))
        for names in chunks(their_accounts):
            yield users, names
    for account, members in sorted(apart.items()):
        for users in chunks(members):
            yield users, account


KIND = Kind(
    name=ASSOCIATION,
    fields=FIELDS,
    reference_title="Fields of an account or an association",
    section=None,
    backend=Backend(_queries, _read, _create, _modify, _delete, _unexpressed),
    exclusive_word="accounts",
    modules={
        "association": Module(
            names={
                "user": {"type": "str", "required": True, "description": "The user's login."},
                "account": {"type": "str", "required": True, "description": "The account, which must exist."},
                "partition": {
                    "type": "str",
                    "description": "The partition. Leave it out for the association without one.",
                },
            },
            state_doc="Whether the association exists.",
        )
    },
    shorthands=DELTA_FIELDS,
    checks=Checks(offline=_check_offline, inheritance=_check_inheritance),
)
