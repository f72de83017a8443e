"""Bringing declared and recorded values into the form in which this cluster's are read, so that they compare."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from .._kinds.coordinators import USERS_ARE_COORDS
from .._kinds.registry import FIELDS
from .._model.cluster import Facts, Live
from .._model.declared import Declared
from .._model.objects import Key, Values
from .._model.record import Claim, Entry, Record
from .._model.releases import TEXT_IS_TRIMMED
from .._model.tree import users_by_account
from .._model.values import Text, items, joined, trimmed

_TEXT_FIELDS = {
    kind: {name for name, field in fields.items() if isinstance(field.type, Text)} for kind, fields in FIELDS.items()
}


def declared_as_stored(declared: Declared, facts: Facts) -> Declared:
    if not TEXT_IS_TRIMMED.holds_on(facts.version):
        return declared
    return replace(declared, present={key: _trim(key, values) for key, values in declared.present.items()})


def record_as_stored(record: Record, live: Live, facts: Facts) -> Record:
    """The record may be older than the cluster's Slurm, or than this collection."""
    if TEXT_IS_TRIMMED.holds_on(facts.version):
        record = _with_each_entry(record, _trim_entry)
    members = users_by_account(live.objects)
    return _with_each_entry(
        record, lambda key, entry: _without_implied(entry, live.objects.get(key, {}), members[key.name])
    )


def _with_each_entry(record: Record, change: Callable[[Key, Entry], Entry]) -> Record:
    owners = {}
    for owner, entries in record.owners.items():
        owners[owner] = {key: change(key, entry) for key, entry in entries.items()}
    return replace(record, owners=owners)


def _trim_value(key: Key, name: str, value: str) -> str:
    return trimmed(value) if name in _TEXT_FIELDS[key.kind] else value


def _trim(key: Key, values: Values) -> Values:
    if _TEXT_FIELDS[key.kind].isdisjoint(values):
        return values
    return {name: _trim_value(key, name, value) for name, value in values.items()}


def _trim_entry(key: Key, entry: Entry) -> Entry:
    if entry.removed is None and _TEXT_FIELDS[key.kind].isdisjoint(entry.claims):
        return entry
    claims = {
        name: Claim(_trim_value(key, name, claim.found), _trim_value(key, name, claim.wrote))
        for name, claim in entry.claims.items()
    }
    removed = None if entry.removed is None else _trim(key, entry.removed)
    if (claims, removed) == (entry.claims, entry.removed):
        return entry
    return replace(entry, claims=claims, removed=removed)


def _without_implied(entry: Entry, values: Values, members: set[str]) -> Entry:
    """Before accounts had `flags`, the users of one with UsersAreCoords were recorded as its named coordinators."""
    claim = entry.claims.get("coordinators")
    if claim is None or "flags" in entry.claims or USERS_ARE_COORDS not in items(values.get("flags", "")):
        return entry
    implied = members.intersection(items(claim.wrote)).difference(items(values.get("coordinators", "")))
    named = Claim(joined(set(items(claim.found)) - implied), joined(set(items(claim.wrote)) - implied))
    return replace(entry, claims={**entry.claims, "coordinators": named})
