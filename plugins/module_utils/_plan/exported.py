"""The part of a cluster that one owner's export covers."""

from __future__ import annotations

from .._model.objects import ACCOUNT, ASSOCIATION, USER, Key, State
from .._model.record import PRESENT, Record
from .._model.settings import Settings
from .ignored import ignored


def exported(state: State, record: Record, settings: Settings) -> tuple[State, set[tuple[Key, str]]]:
    """The objects, without the ignored ones and other owners', and the fields of these that other owners hold."""
    mine = record.owners.get(settings.owner, {})
    others = [entries for owner, entries in record.owners.items() if owner != settings.owner]
    theirs = {key for entries in others for key, entry in entries.items() if entry.named == PRESENT and key not in mine}
    left_out = ignored(state, settings) | theirs
    associations = [key for key in state if key.kind == ASSOCIATION and key not in left_out]
    left_out -= {Key(ACCOUNT, key.name) for key in associations}  # users are declared inside their account
    users = {key.user for key in associations}
    kept = {key: state[key] for key in state if key not in left_out and (key.kind != USER or key.name in users)}
    return kept, {(key, name) for entries in others for key, entry in entries.items() for name in entry.claims}
