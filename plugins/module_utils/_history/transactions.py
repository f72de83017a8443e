"""slurmdbd's own log. Its rows are bits of SQL, with numbers in place of associations, QOS and TRES."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .._model.objects import ACCOUNT, ASSOCIATION, QOS, USER, Key

_VERBS = {"Add": "create", "Modify": "modify", "Remove": "remove"}
_KINDS = {"QOS": QOS, "Accounts": ACCOUNT, "Users": USER}
_ADMIN_LEVELS = {"1": "none", "2": "operator", "3": "administrator"}
_BOOKKEEPING = ("mod_time", "acct", "user", "partition", "id_parent", "lineage", "is_def", "lft", "rgt", "deleted")
# name=1, name='text', or name = if (id=2, 'text', name)
_ASSIGNMENT = re.compile(r"(?:^|, )`?(\w+)`? ?= ?(?:if \(id\w*=\d+, )?(?:'((?:[^'\\]|\\.)*)'|(-?[0-9.]+|NULL))(?=,|$)")
_QOS_DELTA = re.compile(r"\), ',([-+])([0-9]+),'\), ',,'")


class Row(NamedTuple):
    id: int
    time: int
    action: str  # such as Modify QOS
    actor: str
    where: str
    info: str


class Numbers(NamedTuple):
    """By their ids in slurmdbd."""

    associations: Mapping[str, Key]  # those of today
    qos: Mapping[str, str]
    tres: Mapping[str, str]


class Transaction(NamedTuple):
    row: Row
    action: str
    objects: Sequence[Key]
    details: str  # the new values, under slurmdbd's names for the fields. It keeps no old ones.
    mentions: Sequence[Key] = ()


def understood(rows: Sequence[Row], numbers: Numbers) -> Iterator[Transaction]:
    """Those that are about policy. `rows` are in the order of their ids."""
    associations, qos = dict(numbers.associations), _QosNames(rows, numbers.qos)
    for row in rows:
        verb, __, table = row.action.partition(" ")
        values = dict(_assignments(row.info))
        if row.action == "Add Associations" and "acct" in values:  # the id may be another's by now, or nobody's
            key = Key(ASSOCIATION, values["acct"], values.get("user", ""), values.get("partition", ""))
            associations[row.where.rpartition("=")[2]] = key if key.user else Key(ACCOUNT, key.name)
        if table.startswith("Account Coord"):
            yield from _of_coordinators(row, verb)
        elif row.action == "Remove QOS":
            yield qos.removal(row)
        elif verb in _VERBS and (objects := _objects(row, table, associations)):
            qos.learn_from(row)
            details, named = _details(row, values, numbers._replace(qos=qos.by_id))
            yield Transaction(row, _VERBS[verb], objects, details, [Key(QOS, name) for name in named])


class _QosNames:
    """The log has the name of a QOS that is added, and the id of one that is removed. Slurm gives an id out again."""

    def __init__(self, rows: Sequence[Row], today: Mapping[str, str]) -> None:
        last_added = {row.where: row.id for row in rows if row.action == "Add QOS"}
        self._ids_from = {last_added[name]: number for number, name in today.items() if name in last_added}
        self.by_id = {number: name for number, name in today.items() if name not in last_added}
        self._without_id: list[str] = []

    def learn_from(self, row: Row) -> None:
        if row.action == "Add QOS" and row.id in self._ids_from:
            self.by_id[self._ids_from[row.id]] = row.where
        elif row.action == "Add QOS":
            self._without_id.append(row.where)

    def removal(self, row: Row) -> Transaction:
        ids = re.findall(r"[0-9]+", row.where)
        names = [self.by_id.pop(number) for number in ids if number in self.by_id]
        unknown, details = len(ids) - len(names), ""
        if unknown:
            names += self._without_id
            if unknown >= len(self._without_id):
                self._without_id = []
            else:
                details = f"perhaps, as slurmdbd has logged only the id ({', '.join(ids)})"
        return Transaction(row, "remove", [Key(QOS, name) for name in names], details)


def _objects(row: Row, table: str, associations: Mapping[str, Key]) -> list[Key]:
    if table == "Associations":
        return [associations[number] for number in re.findall(r"[0-9]+", row.where) if number in associations]
    if table not in _KINDS:
        return []
    names = [row.where] if row.action.startswith("Add") else re.findall(r"'([^']*)'", row.where)
    return [Key(_KINDS[table], name) for name in names]


def _of_coordinators(row: Row, verb: str) -> Iterator[Transaction]:
    """Slurm logs a removal of coordinators with each user or account that it deletes, whether there are any or not."""
    if verb == "Add":
        users, accounts = [row.where], row.info.split(",")
    else:
        users, accounts = (re.findall(rf"\b{column}='([^']*)'", row.where) for column in ("user", "acct"))
    if users and accounts:
        details = f"coordinators{'+' if verb == 'Add' else '-'}={','.join(users)}"
        objects, mentions = [Key(ACCOUNT, name) for name in accounts], [Key(USER, name) for name in users]
        yield Transaction(row, "modify", objects, details, mentions)


def _assignments(info: str) -> Iterator[tuple[str, str]]:
    for name, text, number in _ASSIGNMENT.findall(info):
        yield name, text or number.replace("NULL", "")


def _details(row: Row, values: Mapping[str, str], numbers: Numbers) -> tuple[str, list[str]]:
    """Also gives the QOS that they name."""
    named = []

    def qos_name(match: re.Match[str]) -> str:
        named.append(numbers.qos.get(match.group(), match.group()))
        return named[-1]

    parts = []
    for name, value in values.items():
        if name in _BOOKKEEPING or (not value and row.action.startswith("Add")):
            continue
        if name in ("qos", "delta_qos", "def_qos_id", "preempt"):
            value = re.sub(r"[0-9]+", qos_name, value).strip(",")
        elif "tres" in name:
            value = re.sub(r"([0-9]+)=", lambda match: f"{numbers.tres.get(match.group(1), match.group(1))}=", value)
        elif name == "admin_level":
            value = _ADMIN_LEVELS.get(value, value)
        parts.append(f"{name}={value or 'unset'}")
    for sign, number in dict.fromkeys(_QOS_DELTA.findall(row.info)):
        parts.append(f"qos{sign}={re.sub(r'.+', qos_name, number)}")
    return "; ".join(parts), named
