"""The record before and after a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._model.cluster import Live
from .._model.objects import PARKING, PARTITION, Key
from .._model.record import Claim, Entry, Intent, Record
from .changes import Change
from .order import Ordered
from .target import Target


def confirmed(record: Record, owner: str, target: Target, exclusive: Sequence[str]) -> Record:
    """The record once every change has been read back."""
    for key, heir in target.handed.items():
        entries = record.owners[heir]
        record = record.with_entries(heir, {**entries, key: replace(entries[key], created=True, adopted=False)})
    kinds = {**record.exclusive, owner: sorted(exclusive)}
    record = replace(record, exclusive={name: held for name, held in kinds.items() if held})
    return record.with_entries(owner, target.entries)


def intended(
    before: Record, after: Record, owner: str, live: Live, target: Target, changes: Sequence[Change], order: Ordered
) -> Record:
    """The record to hold while a run writes. Wherever the run stops, Record.settled turns it into a true one."""
    passed: dict[Key, Mapping[str, tuple[str, ...]]] = dict(order.passed)
    for change in changes:
        if change.key.kind == PARTITION:
            in_file = live.objects[change.key]
            passed[change.key] = {name: (in_file.get(name, ""), value) for name, value in change.after.items()}
        elif change.writes:
            passed.setdefault(change.key, {})
    intents = {}
    for key, values in passed.items():
        if key.name == PARKING.name and key not in target.found:
            continue
        old, new = before.owners.get(owner, {}).get(key), target.entries.get(key)
        if key in target.objects:
            present, absent = new or Entry(), new if key in live.objects else old
        else:
            present, absent = replace(old or Entry(), references=new.references if new else ()), new
        # A claim on each field that the run passes through lets the next run put it right, whatever that declares.
        found, now = target.found[key], live.objects.get(key, {})
        claims = {name: Claim(found.get(name, ""), now.get(name, "")) for name in values}
        intents[key] = Intent(replace(present, claims={**present.claims, **claims}), absent, values)
    return replace(after, exclusive=before.exclusive, intent_owner=owner, intents=intents)
