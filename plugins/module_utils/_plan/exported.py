"""The part of a cluster that one owner's export covers."""

from __future__ import annotations

from .._model.objects import ACCOUNT, ASSOCIATION, USER, Key, State
from .._model.record import PRESENT, Record
from .._model.settings import Settings
from .ignored import ignored


def exported(state: State, record: Record, settings: Settings) -> tuple[State, set[tuple[Key, str]]]:
    """The objects, without the ignored ones and other owners', and the fields of these that other owners hold."""
    mine = record.owners.get(settings.owner, {})
    left_out = ignored(state, settings)
    held: set[tuple[Key, str]] = set()
    for owner, entries in record.owners.items():
        if owner == settings.owner:
            continue
        for key, entry in entries.items():
            held.update((key, name) for name in entry.claims)
            if entry.named == PRESENT and key not in mine:
                left_out.add(key)
    associations = [key for key in state if key.kind == ASSOCIATION and key not in left_out]
    left_out -= {Key(ACCOUNT, key.name) for key in associations}  # users are declared inside their account
    users = {key.user for key in associations}
    left_out |= {key for key in state if key.kind == USER and key.name not in users}
    return {key: values for key, values in state.items() if key not in left_out}, held
