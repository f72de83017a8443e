"""Parsing what an inventory declares into objects with canonical values.

The control node has checked the shape of the input against the JSON Schema. This checks its meaning.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from .._kinds.registry import FIELDS, SPELLINGS
from .._model.declared import EVERY_PARTITION, Declared
from .._model.errors import BadValue, Path, Problem
from .._model.features import parse_features
from .._model.fields import DELTAS
from .._model.generated import is_generated_qos
from .._model.names import lower, parse_name, parse_qos_name
from .._model.objects import ACCOUNT, ASSOCIATION, NEVER_REMOVED, PARKING, PARTITION, QOS, ROOT, USER, Key
from .._model.probes import REQUEST_OPTIONS, Probe
from .._model.tres import amount
from .._model.values import UNSET, Duration, items, joined
from .._model.vocabulary import Vocabulary

# Section of the input: the kind of object in it.
SECTIONS = {"qos": QOS, "accounts": ACCOUNT, "users": USER, "partitions": PARTITION}

_STRUCTURE = ("state", "users", "unix_groups", "partitions")
_NEVER_EMPTY = ("parent", "default_account")


def parse(policy: Mapping[str, Any], keep_user_case: bool) -> Declared:
    """Parse the sections and probes. What is wrong is left out, and listed in `problems`."""
    parser = _Parser(keep_user_case)
    for section, kind in SECTIONS.items():
        for name, body in (policy.get(section) or {}).items():
            parser.top_level(kind, name, body or {}, (section, name))
    for index, probe in enumerate(policy.get("probes") or []):
        if probe:
            parser.probe(probe, ("probes", index))
    parser.contradictions()
    parser.declared.features = parse_features(policy, parser.declared.problems)
    return parser.declared


def parse_one(kind: str, names: Mapping[str, Any], body: Mapping[str, Any], keep_user_case: bool) -> Declared:
    """Parse the options of a module that manages one object. `names` has those that name it."""
    parser = _Parser(keep_user_case)
    if kind == PARTITION and body == {"state": "absent"}:
        body = dict.fromkeys(FIELDS[PARTITION], UNSET)
    if kind == ASSOCIATION:
        parser.association(names, body)
    else:
        parser.top_level(kind, next(iter(names.values())), body, ())
    return parser.declared


# Field name: its canonical value, and where that stands.
_Parsed = dict[str, tuple[str, Path]]


class _Parser:
    def __init__(self, keep_user_case: bool) -> None:
        self.declared = Declared()
        self._keep_user_case = keep_user_case

    @contextmanager
    def _at(self, path: Path) -> Iterator[None]:
        try:
            yield
        except BadValue as error:
            self.declared.problems.append(Problem(path, str(error)))

    def top_level(self, kind: str, name: str, body: Mapping[str, Any], path: Path) -> None:
        with self._at(path):
            keep_case = kind == PARTITION or (kind == USER and self._keep_user_case)
            key = Key(kind, parse_qos_name(name) if kind == QOS else parse_name(name, keep_case))
            if key == PARKING:
                raise BadValue("this name is reserved for an account that exists only during a run. Choose another.")
            if kind == QOS and is_generated_qos(key.name):
                raise BadValue("names that start like this are reserved for node limits. Choose another.")
            if self._object(key, body, path, {}) and kind == ACCOUNT:
                self._members(key, body, path)

    def association(self, names: Mapping[str, Any], body: Mapping[str, Any]) -> None:
        with self._at(()):
            user = parse_name(names["user"], self._keep_user_case)
            partition = "" if names.get("partition") in (None, "*") else parse_name(names["partition"])
            self._object(Key(ASSOCIATION, parse_name(names["account"]), user, partition), body, (), {})

    def _members(self, account: Key, body: Mapping[str, Any], path: Path) -> None:
        with self._at((*path, "unix_groups")):
            if body.get("unix_groups"):
                self.declared.groups[account] = [parse_name(group, keep_case=True) for group in body["unix_groups"]]
        users = body.get("users") or {}
        members = users.items() if isinstance(users, dict) else ((name, None) for name in users)
        for index, (name, member) in enumerate(members):
            at = (*path, "users", name if isinstance(users, dict) else index)
            with self._at(at):
                self._member(Key(ASSOCIATION, account.name, parse_name(name, self._keep_user_case)), member or {}, at)

    def _member(self, key: Key, body: Mapping[str, Any], path: Path) -> None:
        if body.get("state") == "absent":
            self._object(key._replace(partition=EVERY_PARTITION), body, path, {})
        elif "partitions" not in body:
            self._object(key, body, path, {})
        elif not body["partitions"]:
            raise BadValue('`partitions` names none. Leave it out, or write "*" for the association without one.')
        else:
            common = self._fields(key, body, path)
            given = body["partitions"]
            for index, name in enumerate(given):
                at = (*path, "partitions", name if isinstance(given, dict) else index)
                with self._at(at):
                    partition = "" if name == "*" else parse_name(name)
                    own = given[name] if isinstance(given, dict) else None
                    self._object(key._replace(partition=partition), own or {}, at, common)

    def _object(self, key: Key, body: Mapping[str, Any], path: Path, common: _Parsed) -> bool:
        """Declare one object, and tell whether it is present."""
        if key in self.declared.paths:
            raise BadValue("this is declared twice (Slurm ignores letter case in names). Merge the two.")
        self.declared.paths[key] = path
        if body.get("state") == "absent":
            if (key._replace(partition="") if key.partition == EVERY_PARTITION else key) in NEVER_REMOVED:
                raise BadValue("Slurm needs this, so it is never removed. Take out `state: absent`.")
            self.declared.absent.add(key)
            if len(body) > 1:
                others = ", ".join(name for name in body if name != "state")
                raise BadValue(f"this has `state: absent`, but also {others}. Keep one or the other.")
            return False
        parsed = {**common, **self._fields(key, body, path)}
        self.declared.present[key] = {name: value for name, (value, __) in parsed.items()}
        self.declared.field_paths.update({(key, name): at for name, (__, at) in parsed.items()})
        return True

    def _fields(self, key: Key, body: Mapping[str, Any], path: Path) -> _Parsed:
        parsed: _Parsed = {}
        for spelling, given in body.items():
            if spelling in _STRUCTURE:
                continue
            at = (*path, spelling)
            with self._at(at):
                column = SPELLINGS[key.kind].get(spelling.lower())
                if column is None:
                    raise BadValue("unknown key.")
                if column.name in parsed:
                    raise BadValue(f"this is the same field as {parsed[column.name][1][-1]}. Remove one.")
                if isinstance(column.type, Vocabulary):
                    value = column.type.parse_with_unknown(given)  # the planner tells a typo from a newer Slurm's word
                else:
                    value = column.type.parse(given)
                if column.refers == USER and not self._keep_user_case:
                    value = joined(items(lower(value)))
                self._check_field(key, column.name, value, given, at)
                parsed[column.name] = (value, at)
        if not parsed.keys().isdisjoint(DELTAS):
            self._fold_deltas(parsed)
        return parsed

    def _check_field(self, key: Key, name: str, value: str, given: object, path: Path) -> None:
        if name in _NEVER_EMPTY and not value:
            raise BadValue("this cannot be cleared. Name an account, or leave the field out.")
        if key == ROOT and name == "parent":
            raise BadValue("root has no parent. Leave the field out.")
        if given == [] and name in ("qos", "allow_qos"):
            means = "the parent's list applies" if name == "qos" else "every QOS is allowed"
            message = f"Slurm cannot store an empty list, so {means}. Write `unset` if that is what you want."
            self.declared.warnings.append(Problem(path, message))

    def _fold_deltas(self, parsed: _Parsed) -> None:
        deltas = {name: parsed.pop(name) for name in DELTAS if name in parsed}
        path = next(iter(deltas.values()))[1]
        with self._at(path):
            if "qos" in parsed:
                raise BadValue("Slurm keeps either an exact `qos` list or changes to the parent's. Keep one.")
            members = [DELTAS[name] + member for name, (value, __) in deltas.items() for member in items(value)]
            both = sorted(member[1:] for member in members if member[0] == "+" and f"-{member[1:]}" in members)
            if both:
                raise BadValue(f"{', '.join(both)} stands in both qos_add and qos_remove. Keep one.")
            parsed["qos"] = (joined(members), path)

    def probe(self, body: Mapping[str, Any], path: Path) -> None:
        request = {name: str(body[name]) for name in REQUEST_OPTIONS if name in body}
        with self._at((*path, "time")):
            if "time" in body:
                request["time"] = Duration().parse(body["time"]) or "UNLIMITED"
        for name in request.keys() & {"cpus", "mem"}:
            with self._at((*path, name)):
                amount(name, request[name])
        with self._at((*path, "user")):
            user = parse_name(body["user"], keep_case=True)
            self.declared.probes.append(Probe(user, request, body["expect"], body.get("reason", ""), path))

    def contradictions(self) -> None:
        for key in self.declared.present:
            if key.kind == ASSOCIATION and self.declared.is_absent(key):
                message = f"user {key.user} is also declared absent. Keep one or the other."
                self.declared.problems.append(Problem(self.declared.path(key), message))
