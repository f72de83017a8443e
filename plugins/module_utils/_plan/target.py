"""The target: the state as it was found, overlaid with what is declared. Also what the record then has to hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .._kinds.registry import has_row
from .._model.cluster import Live
from .._model.declared import Declared
from .._model.notices import Notice
from .._model.objects import (
    ACCOUNT,
    USER,
    Key,
    State,
    overlaid,
)
from .._model.record import PRESENT, Entries
from .draft import draft_of
from .entries import entries_of
from .lineage import overreaching
from .ownership import Ownership


@dataclass(frozen=True)
class Target:
    objects: State
    found: State  # each object, those that go too, without this owner's changes
    managed: State  # the fields that this owner sets
    entries: Entries
    removed: Mapping[Key, str]  # with the reason
    released: frozenset[Key]  # no longer declared, but stays
    handed: Mapping[Key, str]  # created here, and now named by this other owner alone
    keep_rows: frozenset[Key]  # those whose row in slurmdbd must outlast their removal
    notes: Mapping[Key, list[str]]
    warnings: list[Notice]


def target_of(declared: Declared, live: Live, ownership: Ownership) -> Target:
    draft = draft_of(ownership)
    objects = {key: overlaid(found, draft.managed[key]) for key, found in draft.found.items() if key in draft.staying}
    unnamed = (key for key in draft.staying if not ownership.names(key) and ownership.entry(key).named == PRESENT)
    released = {key for key in unnamed if not ownership.only_keeps(key)}
    others = ownership.named_by_other

    # A row stays if another cluster uses it, or if slurmdbd had it before this cluster did.
    accounts = {key for key in draft.removed if key.kind == ACCOUNT}
    with_row = (key for key in draft.removed if has_row(key.kind))
    shared_rows = {key for key in with_row if key in live.elsewhere or ownership.entry(key).keep_row}
    users = {key for key in draft.removed if key.kind == USER}
    unsafe_rows = overreaching((accounts - shared_rows) | users, live, objects)
    notes = dict(draft.notes)
    for key in unsafe_rows:
        if key not in live.elsewhere:
            note = f"its name stays in `sacctmgr show {key.kind}`: deleting that would take others along"
            notes[key] = [*notes.get(key, ()), note]

    return Target(
        objects=objects,
        found=draft.found,
        managed=draft.managed,
        entries=entries_of(draft),
        removed=draft.removed,
        released=frozenset(released),
        handed={key: others[key] for key in released if key in others and ownership.entry(key).created},
        keep_rows=frozenset({*shared_rows, *unsafe_rows}),
        notes=notes,
        warnings=draft.warnings,
    )
