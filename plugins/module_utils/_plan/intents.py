"""The record during and after a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._kinds.registry import ON_DEMAND_KINDS, is_in_conf, references
from .._model.cluster import Live
from .._model.objects import PARKING, Key, State, Values
from .._model.record import PRESENT, Claim, Entries, Entry, Intent, Record
from .change import Change
from .order import Ordered
from .remit import Remit
from .target import Target

# Field: each value that it has at some point of the run.
_Passed = Mapping[str, tuple[str, ...]]


def confirmed(record: Record, owner: str, target: Target, remit: Remit) -> Record:
    """The record once every change has been read back."""
    for key, heir in target.handed.items():
        entries = record.owners[heir]
        record = record.with_entries(heir, {**entries, key: replace(entries[key], created=True, adopted=False)})
    own_words = remit.settings.exclusive if remit.only is None else record.exclusive.get(owner, [])
    exclusive = {**record.exclusive, owner: sorted(own_words)}
    record = replace(record, exclusive={name: words for name, words in exclusive.items() if words})
    untouched = {key: entry for key, entry in record.owners.get(owner, {}).items() if not remit.covers(key)}
    return record.with_entries(owner, {**target.entries, **untouched})


def before_detours(unfinished: Mapping[Key, Intent], live: State) -> State:
    """The first value of each field that a stopped run has left on the way, such as an emptied or pinned QOS list."""
    earlier: dict[Key, Values] = {}
    for key in unfinished.keys() & live.keys():
        for name, passed in unfinished[key].values.items():
            now, first = live[key].get(name, ""), {name: passed[0]}
            is_on_the_way = now in passed[1:] and now != passed[-1]
            if is_on_the_way and all(other in live for __, __, other in references(key, first)):
                earlier[key] = {**earlier.get(key, {}), **first}
    return earlier


def values_passed(
    live: Live, changes: Sequence[Change], order: Ordered, unfinished: Mapping[Key, Intent]
) -> dict[Key, _Passed]:
    """For each object that the run writes. What came before a stopped run's detour stays first: this may stop too."""
    passed: dict[Key, _Passed] = dict(order.passed)
    for change in changes:
        if is_in_conf(change.key):
            in_file = live.objects.get(change.key, {})
            passed[change.key] = {name: (in_file.get(name, ""), value) for name, value in change.after.items()}
        elif change.writes:
            passed.setdefault(change.key, {})
    for key, first in before_detours(unfinished, live.objects).items():
        if key in passed:
            passed[key] = {name: (first[name], *had) if name in first else had for name, had in passed[key].items()}
    return passed


def intents_of(entries: Entries, live: Live, target: Target, passed: Mapping[Key, _Passed]) -> dict[Key, Intent]:
    """`entries` are the owner's from before the run."""
    intents = {}
    for key, values in passed.items():
        is_detour = key.name == PARKING.name and key not in target.found
        if not is_detour:
            intents[key] = _intent(key, entries.get(key), values, live, target)
    return intents


def _intent(key: Key, old: Entry | None, passed: _Passed, live: Live, target: Target) -> Intent:
    new = target.entries.get(key)
    if key in target.objects:
        if_present = new or Entry()
        if_absent = new if key in live.objects else old
        if key in live.objects and key.kind in ON_DEMAND_KINDS:  # a change may take removing it, and making it anew
            if_absent = replace(new or Entry(named=PRESENT), removed=target.found[key])
    else:
        if_present = replace(old or Entry(), references=new.references if new else ())
        if_absent = new
    # A claim on each field that the run passes through lets the next run put it right, whatever that declares.
    found, now = target.found.get(key, {}), live.objects.get(key, {})
    if new and key in target.objects:
        # A default is handed over anew from its oldest value. The one chosen here would look like somebody's own pick.
        found = {**found, **{name: had[0] for name, had in new.preferences.items() if name not in new.claims}}
    claims = {name: Claim(found.get(name, ""), now.get(name, "")) for name in passed}
    return Intent(replace(if_present, claims={**if_present.claims, **claims}), if_absent, passed)
