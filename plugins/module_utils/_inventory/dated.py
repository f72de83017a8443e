"""Parsing temporary entries and allocations."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from .._kinds.registry import SPELLINGS
from .._model.dates import moment
from .._model.declared import Declared
from .._model.errors import BadValue, Path, Problem
from .._model.generated import is_generated_qos
from .._model.names import CONTROL_CHARACTER, lower, parse_name, parse_qos_name
from .._model.objects import ACCOUNT, QOS, Key
from .._model.timeline import Allocation, Period, Roster, Temporary, end_of
from .._model.tres import Tres, by_tres, declared_pairs, in_megabytes
from .._time.conflicts import conflicts

_Body = Mapping[str, Any]
_MOST_HOURS = 10**12


def with_dated(declared: Declared, policy: _Body, parse_sections: Callable[[_Body, Path], Declared]) -> Declared:
    """An empty entry stands for one that the control node has already found fault with."""
    problems: list[Problem] = []
    entries: dict[str, Temporary] = {}
    for index, body in enumerate(policy.get("temporary") or ()):
        path = ("temporary", index)
        entry = _temporary(body, path, parse_sections(body, path), problems) if body else None
        if entry and entries.setdefault(lower(entry.id), entry) is not entry:
            problems.append(Problem((*path, "id"), f"an earlier entry has the id {entry.id} too. Give each its own."))
    allocations: dict[Key, Allocation] = {}
    for name, body in (policy.get("allocations") or {}).items():
        allocation = _allocation(name, body, problems) if body else None
        if allocation and allocations.setdefault(allocation.qos, allocation) is not allocation:
            problems.append(Problem(allocation.path, "this is declared twice (Slurm ignores letter case in names)."))
    temporary = list(entries.values())
    return replace(
        declared,
        temporary=temporary,
        allocations=list(allocations.values()),
        rosters=[*declared.rosters, *(roster for entry in temporary for roster in _rosters_of(entry))],
    ).with_findings(
        [*problems, *conflicts(temporary)], [warning for entry in temporary for warning in entry.declared.warnings]
    )


def _rosters_of(entry: Temporary) -> Sequence[Roster]:
    return [roster._replace(name=f"{entry.id}: {roster.name}") for roster in entry.declared.rosters]


class _Keys:
    """Parses the keys of one entry. What is wrong with one becomes a problem at its place."""

    def __init__(self, body: _Body, path: Path) -> None:
        self._body, self._path = body, path
        self.problems: list[Problem] = []

    def get(self, name: str, parse: Callable[[Any], Any], default: Any = None) -> Any:
        try:
            return parse(self._body[name]) if name in self._body else default
        except BadValue as error:
            self.problems.append(Problem((*self._path, name), str(error)))
            return default

    def period(self) -> Period:
        period = Period(self.get("from", moment, 0), self.get("until", end_of, 0))
        if not self.problems and "from" in self._body and period.end <= period.start:
            message = f"{self._body['until']} is not after `from`, {self._body['from']}. Correct one of the two."
            self.problems.append(Problem((*self._path, "until"), message))
        return period


def _temporary(body: _Body, path: Path, declared: Declared, problems: list[Problem]) -> Temporary | None:
    keys = _Keys(body, path)
    entry_id, reason, period = keys.get("id", _line), keys.get("reason", _line), keys.period()
    problems += [*declared.problems, *keys.problems]
    if not declared.paths:
        problems.append(Problem(path, "this entry sets nothing. Give it qos, accounts, users or partitions."))
    models = {}
    for key in declared.present:
        own = _at(body, declared.path(key)[len(path) :]) if key.kind == QOS else None
        if own and "like" in own:
            like = _Keys(own, declared.path(key))
            models[key] = Key(QOS, like.get("like", parse_qos_name, ""))
            problems += like.problems
    tres_given = {}
    for (key, name), field_path in declared.field_paths.items():
        if isinstance(SPELLINGS[key.kind][name].type, Tres):
            pairs = declared_pairs(_at(body, field_path[len(path) :]))
            if pairs is not None:
                tres_given[key, name] = {tres for tres, __ in by_tres(pairs)}
    return None if keys.problems else Temporary(entry_id, reason, period, declared, models, tres_given, path)


def _at(data: Any, path: Path) -> Any:
    for part in path:
        data = data[part]
    return data


def _line(given: object) -> str:
    text = " ".join(str(given).split())
    if not text or CONTROL_CHARACTER.search(text):
        raise BadValue("this is empty, or has a control character. Write it as plain text.")
    return text


def _allocation(name: str, body: _Body, problems: list[Problem]) -> Allocation | None:
    path = ("allocations", name)
    try:
        qos = Key(QOS, parse_qos_name(name))
        if is_generated_qos(qos.name):
            raise BadValue("names that start like this are reserved. Choose another.")
    except BadValue as error:
        problems.append(Problem(path, str(error)))
        return None
    keys = _Keys(body, path)
    allocation = Allocation(
        qos=qos,
        account=Key(ACCOUNT, keys.get("account", parse_name, "")),
        minutes=keys.get("hours", _minutes),
        period=keys.period(),
        model=keys.get("like", lambda given: Key(QOS, parse_qos_name(given))),
        also_qos=keys.get("also_qos", lambda given: frozenset(map(parse_qos_name, given)), frozenset()),
        path=path,
    )
    problems += keys.problems
    return None if keys.problems else allocation


def _minutes(hours: Mapping[str, object]) -> dict[str, int]:
    minutes = {}
    for tres, given in by_tres(hours.items()):
        if in_megabytes(tres):
            raise BadValue(f"hours of {tres} have no unit that people agree on. Weigh it into `billing` instead.")
        if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", str(given).strip()) or Fraction(str(given)) > _MOST_HOURS:
            raise BadValue(f"{given!r} is not a number of hours of {tres}. Write it in digits alone, such as 50000.")
        minutes[tres] = round(60 * Fraction(str(given)))
    if not minutes:
        raise BadValue("this names no TRES. Write hours such as {cpu: 50000}.")
    return dict(sorted(minutes.items()))
