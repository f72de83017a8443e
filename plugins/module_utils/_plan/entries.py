"""What the record has to hold of each object once a target is reached."""

from __future__ import annotations

from dataclasses import replace

from .._kinds.registry import KINDS, has_row, initial
from .._model.objects import ACCOUNT, BUILT_IN, USER, Key
from .._model.record import ABSENT, PRESENT, Claim, Entries, Entry
from .draft import Draft
from .existence import DROPPED, is_parking
from .ownership import NO_ENTRY


def entries_of(draft: Draft) -> Entries:
    ownership = draft.ownership
    entries = {}
    for key in dict.fromkeys([*draft.found, *ownership.mine, *ownership.declared.absent]):
        if ownership.records(key):
            entry = _of_staying(draft, key) if key in draft.staying else _of_gone(draft, key)
            if entry is not NO_ENTRY and entry != NO_ENTRY:
                entries[key] = entry
    return entries


def _of_staying(draft: Draft, key: Key) -> Entry:
    ownership, live = draft.ownership, draft.ownership.live
    claims = {name: Claim(draft.found[key].get(name, ""), value) for name, value in draft.managed[key].items()}
    preferences = draft.preferences.get(key, {})
    if ownership.only_keeps(key):
        return replace(ownership.entry(key), claims=claims, preferences=preferences, removed=None, references=())
    if not ownership.names(key):
        return Entry(claims=claims, preferences=preferences) if claims or preferences else NO_ENTRY
    old, adopt = ownership.entry(key), ownership.remit.settings.adopt
    if key in live.objects:
        created = old.created and old.named == PRESENT
        keep_row = old.keep_row
    else:
        # Bringing back what was there before this owner only undoes its removal.
        created = old.removed is None or old.created or (old.adopted and not adopt)
        keep_row = has_row(key.kind) and key in live.dormant and key not in live.elsewhere
    removable = KINDS[key.kind].standalone and key not in BUILT_IN
    return Entry(
        named=PRESENT,
        created=removable and created,
        adopted=removable and adopt and not created,
        keep_row=keep_row,
        claims=claims,
        preferences=preferences,
    )


def _of_gone(draft: Draft, key: Key) -> Entry:
    """For an object that this run removes, or that does not exist."""
    ownership = draft.ownership
    old = ownership.entry(key)
    named = ABSENT if key in ownership.declared.absent else ""
    if key in draft.removed and not is_parking(key):
        entry = Entry(
            named=named,
            created=old.created or key in ownership.declared.ended,
            adopted=draft.removed[key] == DROPPED and not old.created,
            removed=draft.found[key],
            references=tuple(dict.fromkeys([*old.references, *draft.pruned.get(key, ())])),
            preferences=old.preferences,
        )
    elif old.removed is not None:
        # Once nothing keeps it away, a later declaration creates it as this owner's, and a revert removes it.
        kept_away = ownership.declared.is_absent(key) or ownership.is_exclusive(key)
        still_adopted = old.adopted and ownership.remit.settings.adopt
        created = old.created or not (kept_away or still_adopted)
        entry = replace(old, named=named, created=created and key.kind != USER)
    else:
        return Entry(named)
    return entry if _is_worth_keeping(key, entry) else Entry(named)


def _is_worth_keeping(key: Key, entry: Entry) -> bool:
    """Whether a removed object would come back otherwise without its entry."""
    # A new account's organization depends on its parent, so no account is sure to come back the same by itself.
    if entry.references or entry.preferences or key.kind == ACCOUNT:
        return True
    if key.kind == USER:
        return bool(entry.removed)
    return not entry.created or entry.removed != initial(key)
