"""Parsing what an inventory declares into objects with canonical values.

The control node has checked the shape of the input against the JSON Schema. This checks its meaning.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from .._features.registry import FEATURES
from .._kinds.association import DELTAS
from .._kinds.partition import QOS_RULES
from .._kinds.registry import KINDS, SECTIONS, SPELLINGS
from .._model.conf_values import Megabytes
from .._model.declared import EVERY_PARTITION, Declared
from .._model.errors import BadValue, Path, Problem
from .._model.fields import Field
from .._model.generated import is_generated_qos
from .._model.names import lower, parse_name
from .._model.notices import Notice, names_of
from .._model.objects import ACCOUNT, ASSOCIATION, NEVER_REMOVED, PARTITION, QOS, USER, Key, Values
from .._model.probes import REQUEST_OPTIONS, Probe
from .._model.timeline import Roster
from .._model.tres import Tres, amount
from .._model.unit_traps import unit_traps
from .._model.values import UNSET, Duration, ValueType, items, joined
from .._model.vocabulary import Vocabulary

# What stands under an object's name.
_Body = Mapping[str, Any]
# The keys of a body that are not fields, unless its kind has a field of that name.
_STRUCTURE = ("state", "users", "unix_groups", "users_from", "partitions", "renamed_from", "like")
# The sections in which dates and ended jobs can make something due.
_REMEMBERED = (*SECTIONS, "temporary", "allocations", *(one.name for one in FEATURES if not one.variable.for_host))


class _Parsed(NamedTuple):
    value: str
    path: Path


def parse(policy: Mapping[str, Any], keep_user_case: bool) -> Declared:
    """Parse the sections and probes. What is wrong is left out, and listed in `problems`."""

    def parser_of(sections: _Body, path: Path) -> _Parser:
        parser = _Parser(keep_user_case)
        for section, kind in SECTIONS.items():
            for name, body in (sections.get(section) or {}).items():
                parser.add_named(kind.name, name, body or {}, (*path, section, name))
        parser.add_members_of_rosters()
        return parser

    parser = parser_of(policy, ())
    for index, probe in enumerate(policy.get("probes") or []):
        if probe:
            parser.add_probe(probe, ("probes", index))
    declared = parser.declared()
    if policy.get("temporary") or policy.get("allocations"):
        from .dated import with_dated  # Ansible compiles all that is imported, and most inventories have neither

        declared = with_dated(declared, policy, lambda sections, path: parser_of(sections, path).declared())
    problems = list(_contradictions(declared))
    features = {}
    for feature in FEATURES:
        if given := policy.get(feature.variable.section):
            settings, found = feature.parse(given)
            problems += found
            if settings:
                features[feature.name] = settings
    source = {name: policy[name] for name in _REMEMBERED if policy.get(name)}
    return replace(declared, features=features, source=source).with_findings(problems)


def parse_one(kind: str, names: Mapping[str, Any], body: _Body, keep_user_case: bool) -> Declared:
    """Parse the options of a module that manages one object. `names` has those that name it."""
    parser = _Parser(keep_user_case)
    if kind == PARTITION and body == {"state": "absent"}:
        body = dict.fromkeys(QOS_RULES, UNSET)
    if kind == ASSOCIATION:
        parser.add_association(names, body)
    else:
        parser.add_named(kind, names["name"], body, ())
    return parser.declared()


def _contradictions(declared: Declared) -> Iterator[Problem]:
    for key in declared.present:
        if key.kind == ASSOCIATION and declared.is_absent(key):
            yield Problem(declared.path(key), f"user {key.user} is also declared absent. Keep one or the other.")


def _members_of(given: Mapping[str, Any] | Sequence[Any], path: Path) -> Iterator[tuple[Any, _Body, Path]]:
    """Name, body and path of each member of a list of names, or of a map of names to bodies."""
    if isinstance(given, dict):
        for name, body in given.items():
            yield name, body or {}, (*path, name)
    else:
        for index, name in enumerate(given):
            yield name, {}, (*path, index)


def _partition_name(name: object) -> str:
    return "" if name == "*" else parse_name(name)


def _is_absent(body: _Body) -> bool:
    return body.get("state") == "absent"


class _Parser:
    """Collects the parts of a Declared."""

    def __init__(self, keep_user_case: bool) -> None:
        self._keep_user_case = keep_user_case
        self._present: dict[Key, Values] = {}
        self._absent: set[Key] = set()
        self._groups: dict[Key, list[str]] = {}
        self._rosters: dict[Key, Roster] = {}
        self._renamed_from: dict[Key, str] = {}
        self._probes: list[Probe] = []
        self._problems: list[Problem] = []
        self._warnings: list[Notice] = []
        self._paths: dict[Key, Path] = {}
        self._field_paths: dict[tuple[Key, str], Path] = {}
        self._canonical: dict[tuple[ValueType, str], str] = {}  # by the repr of a value, as most are given many times
        self._traps: dict[tuple[ValueType, str], list[tuple[str, str]]] = {}  # likewise

    def declared(self) -> Declared:
        return Declared(
            present=self._present,
            absent=self._absent,
            groups=self._groups,
            rosters=list(self._rosters.values()),
            renamed_from=self._renamed_from,
            probes=self._probes,
            problems=self._problems,
            warnings=self._warnings,
            paths=self._paths,
            field_paths=self._field_paths,
        )

    def add_named(self, kind: str, name: str, body: _Body, path: Path) -> None:
        """An object that stands directly in a section."""
        with self._problems_at(path):
            key = Key(kind, KINDS[kind].parse_name(name, self._keep_user_case))
            if kind == QOS and is_generated_qos(key.name):
                raise BadValue(
                    "names that start like this are reserved for the QOS that are generated for nodes. Choose another."
                )
            self._add_object(key, body, path, {})
            if kind == ACCOUNT and not _is_absent(body):
                self._add_users(key, body, path)
            if "renamed_from" in body:
                with self._problems_at((*path, "renamed_from")):
                    self._add_rename(key, Key(kind, KINDS[kind].parse_name(body["renamed_from"], self._keep_user_case)))

    def add_members_of_rosters(self) -> None:
        """Last of all, since it leaves out those whom an account names itself, and those who are declared absent."""
        if not self._rosters:
            return
        named = {key._replace(partition="") for key in self._paths if key.kind == ASSOCIATION}
        for account, roster in self._rosters.items():
            for login in roster.lines:
                key = Key(ASSOCIATION, account.name, login)
                if key not in named and Key(USER, login) not in self._absent:
                    self._add_object(key, {}, (*roster.path, "file"), {})

    def add_association(self, names: Mapping[str, Any], body: _Body) -> None:
        with self._problems_at(()):
            user = parse_name(names["user"], self._keep_user_case)
            partition = "" if names.get("partition") is None else _partition_name(names["partition"])
            self._add_object(Key(ASSOCIATION, parse_name(names["account"]), user, partition), body, (), {})

    def add_probe(self, body: _Body, path: Path) -> None:
        request = {name: str(body[name]) for name in REQUEST_OPTIONS if name in body}
        if "time" in body:
            with self._problems_at((*path, "time")):
                request["time"] = Duration().parse(body["time"]) or "UNLIMITED"
        for name in ("cpus", "mem"):
            if name in request:
                with self._problems_at((*path, name)):
                    amount(name, request[name])
        with self._problems_at((*path, "user")):
            user = parse_name(body["user"], keep_case=True)
            self._probes.append(Probe(user, request, body["expect"], body.get("reason", ""), path))

    @contextmanager
    def _problems_at(self, path: Path) -> Iterator[None]:
        """A BadValue ends the block, and becomes a problem at this path."""
        try:
            yield
        except BadValue as error:
            self._problems.append(Problem(path, str(error)))

    def _add_rename(self, key: Key, old: Key) -> None:
        if lower(old.name) == lower(key.name):
            raise BadValue("Slurm takes this for the same name. Take it out.")
        if {key, old} & NEVER_REMOVED:
            raise BadValue("Slurm needs root under that name. Take this out.")
        for other, name in self._renamed_from.items():
            if Key(other.kind, name) == old:
                raise BadValue(f"{other} is renamed from {old.name} too. Keep one.")
        self._renamed_from[key] = old.name

    def _add_users(self, account: Key, body: _Body, path: Path) -> None:
        if roster := body.get("users_from"):
            with self._problems_at((*path, "users_from")):
                # The control node has read the file.
                lines = {parse_name(login, self._keep_user_case): line for login, line in roster["logins"].items()}
                may_shrink = bool(roster.get("may_shrink"))
                self._rosters[account] = Roster(account.name, roster["file"], lines, may_shrink, (*path, "users_from"))
        if body.get("unix_groups"):
            with self._problems_at((*path, "unix_groups")):
                self._groups[account] = [parse_name(group, keep_case=True) for group in body["unix_groups"]]
        for name, user_body, user_path in _members_of(body.get("users") or {}, (*path, "users")):
            with self._problems_at(user_path):
                key = Key(ASSOCIATION, account.name, parse_name(name, self._keep_user_case))
                self._add_user(key, user_body, user_path)

    def _add_user(self, key: Key, body: _Body, path: Path) -> None:
        """One user in one account, who has an association for each of their partitions."""
        if _is_absent(body):
            self._add_object(key._replace(partition=EVERY_PARTITION), body, path, {})
        elif "partitions" not in body:
            self._add_object(key, body, path, {})
        elif not body["partitions"]:
            raise BadValue('`partitions` names none. Leave it out, or write "*" for the association without one.')
        else:
            common = self._parse_fields(key, body, path)
            for name, own_body, own_path in _members_of(body["partitions"], (*path, "partitions")):
                with self._problems_at(own_path):
                    self._add_object(key._replace(partition=_partition_name(name)), own_body, own_path, common)

    def _add_object(self, key: Key, body: _Body, path: Path, common: Mapping[str, _Parsed]) -> None:
        """`common` has the fields that the object gets unless its own body has them."""
        if key in self._paths:
            raise BadValue("this is declared twice (Slurm ignores letter case in names). Merge the two.")
        self._paths[key] = path
        if _is_absent(body):
            self._add_absent(key, body)
            return
        fields = {**common, **self._parse_fields(key, body, path)}
        values, fold = {name: parsed.value for name, parsed in fields.items()}, KINDS[key.kind].fold
        self._present[key] = fold(values) if fold else values
        for name, parsed in fields.items():
            self._field_paths[key, name] = parsed.path

    def _add_absent(self, key: Key, body: _Body) -> None:
        covered = key._replace(partition="") if key.partition == EVERY_PARTITION else key
        if covered in NEVER_REMOVED:
            raise BadValue("Slurm needs this, so it is never removed. Take out `state: absent`.")
        self._absent.add(key)
        if len(body) > 1:
            others = ", ".join(name for name in body if name != "state")
            raise BadValue(f"this has `state: absent`, but also {others}. Keep one or the other.")

    def _parse_fields(self, key: Key, body: _Body, path: Path) -> dict[str, _Parsed]:
        fields: dict[str, _Parsed] = {}
        for spelling, given in body.items():
            if spelling in _STRUCTURE and spelling not in SPELLINGS[key.kind]:
                continue
            field_path = (*path, spelling)
            try:
                field = SPELLINGS[key.kind].get(spelling.lower())
                if field is None:
                    raise BadValue("unknown key.")
                if field.name in fields:
                    raise BadValue(f"this is the same field as {fields[field.name].path[-1]}. Remove one.")
                fields[field.name] = _Parsed(self._parse_value(key, field, given, field_path), field_path)
            except BadValue as error:
                self._problems.append(Problem(field_path, str(error)))
        if not fields.keys().isdisjoint(DELTAS):
            self._fold_deltas(fields)
        return fields

    def _parse_value(self, key: Key, field: Field, given: object, path: Path) -> str:
        value = self._canonical_form(field.type, given)
        if field.refers == USER and not self._keep_user_case:
            value = joined(items(lower(value)))
        KINDS[key.kind].checks.field(key, field.name, value)
        if given == [] and field.when_empty:
            message = (
                f"Slurm cannot store an empty list, so {field.when_empty}. Write `unset` if that is what you want."
            )
            self._warnings.append(Notice("empty_list", path, message, names_of(key)))
        if isinstance(field.type, (Duration, Tres, Megabytes)):
            self._warn_of_units(key, field, given, path)
        return value

    def _warn_of_units(self, key: Key, field: Field, given: object, path: Path) -> None:
        typed = field.type, repr(given)
        if typed not in self._traps:
            self._traps[typed] = unit_traps(field.type, given)
        self._warnings += [Notice(name, path, message, names_of(key)) for name, message in self._traps[typed]]

    def _canonical_form(self, value_type: ValueType, given: object) -> str:
        if isinstance(value_type, Vocabulary):
            return value_type.parse_with_unknown(given)  # the planner tells a typo from a newer Slurm's word
        typed = value_type, repr(given)
        if typed not in self._canonical:
            self._canonical[typed] = value_type.parse(given)
        return self._canonical[typed]

    def _fold_deltas(self, fields: dict[str, _Parsed]) -> None:
        """Replace qos_add and qos_remove with the `qos` that they stand for."""
        deltas = {name: fields.pop(name) for name in DELTAS if name in fields}
        path = next(iter(deltas.values())).path
        members = []
        for name, parsed in deltas.items():
            members += [DELTAS[name] + qos for qos in items(parsed.value)]
        with self._problems_at(path):
            if "qos" in fields:
                raise BadValue("Slurm keeps either an exact `qos` list or changes to the parent's. Keep one.")
            both = sorted(member[1:] for member in members if member[0] == "+" and f"-{member[1:]}" in members)
            if both:
                raise BadValue(f"{', '.join(both)} stands in both qos_add and qos_remove. Keep one.")
            fields["qos"] = _Parsed(joined(members), path)
