"""The cluster and the record as a plan is to take them when users and accounts are renamed.

Slurm renames a user itself. So a plan takes the cluster as it is after that command, which is its first.

It cannot rename an account. So the new one comes like an object that was removed and returns: with all that the old
one had been found with. What names the old one is taken to have been found naming the new one, and goes back to that.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from .._kinds.registry import FIELDS, references
from .._model.cluster import Live
from .._model.declared import Declared
from .._model.objects import ACCOUNT, ASSOCIATION, Key, Values, overlaid
from .._model.questions import Readers
from .._model.record import Claim, Entry, Intent, Record, Reference
from .._model.renaming import NewNames, renamed, with_keys_renamed
from .._model.values import items, joined
from .._model.view import RECORD, SHARES, SPENT, View
from .._plan.ownership import Ownership, ownership_of
from .._plan.remit import Remit


def _value(kind: str, name: str, value: str, names: NewNames) -> str:
    refers = FIELDS[kind][name].refers
    members = []
    for member in items(value) if refers else ():
        bare = member.removeprefix("-")
        members.append(member.removesuffix(bare) + names.get(Key(refers, bare), bare))
    return joined(members) if members and members != items(value) else value


def _values(key: Key, values: Values, names: NewNames) -> dict[str, str]:
    return {name: _value(key.kind, name, value, names) for name, value in values.items()}


# Users


def with_users_renamed(view: View, names: NewNames) -> View:
    if not names:
        return view
    record = _record_renamed(view.record, names)
    readers: Readers = {
        RECORD: lambda: record,
        SHARES: lambda: with_keys_renamed(view.ask(SHARES), names),
        SPENT: lambda: with_keys_renamed(view.ask(SPENT), names),
    }
    return replace(view.answering(readers), widened=_live_renamed(view.live, names))


def _live_renamed(live: Live, names: NewNames) -> Live:
    lineages = {}
    for key, path in live.lineages.items():
        new = renamed(key, names)
        lineages[new] = path.replace(f"/0-{key.user}/", f"/0-{new.user}/")
    return replace(
        live,
        objects={renamed(key, names): _values(key, values, names) for key, values in live.objects.items()},
        ids=with_keys_renamed(live.ids, names),
        defaults=frozenset(renamed(key, names) for key in live.defaults),
        dormant={key: _values(key, values, names) for key, values in live.dormant.items()},
        lineages=lineages,
    )


def _record_renamed(record: Record, names: NewNames) -> Record:
    def entry_of(key: Key, entry: Entry) -> Entry:
        return replace(
            entry,
            claims={
                name: Claim(*(_value(key.kind, name, value, names) for value in claim))
                for name, claim in entry.claims.items()
            },
            removed=entry.removed and _values(key, entry.removed, names),
            references=tuple(
                Reference(renamed(holder, names), name, _value(holder.kind, name, member, names))
                for holder, name, member in entry.references
            ),
        )

    def intent_of(key: Key, intent: Intent) -> Intent:
        if_present, if_absent = (entry and entry_of(key, entry) for entry in (intent.if_present, intent.if_absent))
        passed = {
            name: tuple(_value(key.kind, name, value, names) for value in values)
            for name, values in intent.values.items()
        }
        return Intent(if_present, if_absent, passed)

    return replace(
        record,
        owners={
            owner: with_keys_renamed({key: entry_of(key, entry) for key, entry in entries.items()}, names)
            for owner, entries in record.owners.items()
        },
        intents=with_keys_renamed({key: intent_of(key, intent) for key, intent in record.intents.items()}, names),
        applied={owner: applied.renamed(names) for owner, applied in record.applied.items()},
    )


# Accounts


def with_accounts_renamed(declared: Declared, view: View, names: NewNames, remit: Remit) -> tuple[Declared, View]:
    if not names:
        return declared, view
    live, owner = view.live.objects, remit.owner or ""
    record = view.record.settled(live)
    ownership = ownership_of(declared, view.live, record, remit)
    applied = record.applied.get(owner)
    old = [key for key in live if key.kind in (ACCOUNT, ASSOCIATION) and renamed(key, names) != key]

    entries = {**record.owners.get(owner, {}), **dict(_found_with_new_names(ownership, names, old))}
    following: dict[Key, Values] = {}
    for key in old:
        new = renamed(key, names)
        if new not in live:
            entries[new] = _successor(key, new, ownership, names)
            if _follows_undeclared(key, new, ownership):
                following[new] = {}
    record = record.with_entries(owner, entries)
    if applied:
        successors = applied.renamed(names)
        applied = replace(applied, added=applied.added | successors.added)
        record = replace(record, applied={**record.applied, owner: applied})
    record = _still_unfinished(record, view.record)
    ended = {key: f"renamed to {renamed(key, names).name}" for key in old}
    declared = replace(declared.with_borrowed(following), ended={**declared.ended, **ended})
    return declared, view.answering({RECORD: lambda: record})


def _still_unfinished(settled: Record, stopped: Record) -> Record:
    """With the intents of a stopped run again, since planning asks what that was writing. They change no entry."""
    held = settled.owners.get(stopped.intent_owner, {})
    intents = {key: Intent(held.get(key), held.get(key), intent.values) for key, intent in stopped.intents.items()}
    return replace(settled, intent_owner=stopped.intent_owner, intents=intents)


def _found_with_new_names(ownership: Ownership, names: NewNames, old: list[Key]) -> Iterator[tuple[Key, Entry]]:
    """Of the sub-accounts, users, partitions and reservations that name a renamed account."""
    live = ownership.live.objects
    for key in live.keys() - old:
        entry = before = ownership.mine.get(key, Entry())
        claims = dict(entry.claims)
        for name, __, other in references(key, live[key], with_loose=True):
            if other in names and not ownership.holder(key, name):
                claims.setdefault(name, Claim(live[key][name], live[key][name]))
        claims = {name: one._replace(found=_value(key.kind, name, one.found, names)) for name, one in claims.items()}
        preferences = {
            name: tuple(dict.fromkeys(_value(key.kind, name, value, names) for value in history))
            for name, history in entry.preferences.items()
        }
        entry = replace(entry, claims=claims, preferences=preferences)
        if entry != before:
            yield key, entry


def _successor(key: Key, new: Key, ownership: Ownership, names: NewNames) -> Entry:
    entry, now = ownership.entry(key), ownership.live.objects[key]
    found = _values(key, overlaid(now, {name: claim.found for name, claim in entry.claims.items()}), names)
    if key.kind == ACCOUNT:
        found.update(_texts_that_were_its_name(found, key, new, ownership.entry(new).removed or {}))
    return Entry(created=entry.created, adopted=entry.adopted, removed=found)


def _texts_that_were_its_name(found: Values, key: Key, new: Key, earlier: Mapping[str, str]) -> dict[str, str]:
    """Slurm gives a new account its name as these. `earlier` is what it had if it is getting its old name back."""
    fields = [name for name in ("description", "organization") if found.get(name) == key.name]
    return {name: new.name for name in fields if earlier.get(name) != key.name}


def _follows_undeclared(key: Key, new: Key, ownership: Ownership) -> bool:
    """Whether it would have stayed without the rename, although the inventory does not have it."""
    if key.kind == ACCOUNT:
        return True
    is_dropped = ownership.is_own(key) or ownership.declared.is_absent(new) or ownership.sweeps(key)
    return not is_dropped and key not in ownership.named_by_other
