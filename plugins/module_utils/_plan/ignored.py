"""The objects that the setting `ignore` covers."""

from __future__ import annotations

from .._kinds.registry import KINDS
from .._model.objects import ACCOUNT, ASSOCIATION, USER, Key, State
from .._model.settings import Settings
from .._model.tree import ancestors


def ignored(state: State, settings: Settings) -> set[Key]:
    if not any(settings.ignore.values()):
        return set()
    matched = set()
    for key in state:
        word = KINDS[key.kind].ignore_word
        if word and settings.ignores(word, key.name):
            matched.add(key)
    # An account stands for its subtree.
    found = matched | {key for key in state if key.kind == ACCOUNT and not matched.isdisjoint(ancestors(state, key))}
    users_in_sight = set()
    for key in state:
        if key.kind != ASSOCIATION:
            continue
        if Key(ACCOUNT, key.name) in found or Key(USER, key.user) in found:
            found.add(key)
        else:
            users_in_sight.add(key.user)
    return found | {key for key in state if key.kind == USER and key.name not in users_in_sight}
