"""The kinds that are read only on demand. A cluster whose inventories have none of them is not asked for them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from .._kinds.kind import Moment
from .._kinds.live import merged
from .._kinds.registry import KINDS, ON_DEMAND_KINDS
from .._model.cluster import Live
from .._model.declared import Declared
from .._model.objects import ACCOUNT, Key, State, Values
from .._model.record import Record
from .._model.settings import Settings
from .._model.view import ON_DEMAND, POLICY, View


def are_among(keys: Iterable[Key]) -> bool:
    return any(key.kind in ON_DEMAND_KINDS for key in keys)


def view_for(view: View, declared: Declared, settings: Settings) -> View:
    """The view for planning what is declared."""
    is_swept = any(KINDS[kind].exclusive_word in settings.exclusive for kind in ON_DEMAND_KINDS)
    recorded = (key for key, entry in view.record.all_entries() if entry.named or entry.claims)
    # Reservations name accounts, and follow their renames.
    renames = [*declared.renamed_from, *(one.new_key for one in view.record.renames)]
    is_renaming = any(key.kind == ACCOUNT for key in renames)
    if is_swept or is_renaming or are_among([*declared.paths, *recorded, *view.record.intents]):
        return widened(view, declared.present)
    return view


def widened(view: View, given: State | None = None) -> View:
    """With the kinds on demand. `given` has values that they may have got, beside those in the record."""
    known: defaultdict[Key, list[Values]] = defaultdict(list)
    for key, values in _ever_given(view.record, given or {}):
        if values and key.kind in ON_DEMAND_KINDS:
            known[key].append(values)
    return replace(view, widened=merged([view.ask(POLICY), interpreted(view.ask(ON_DEMAND), known, view.now)]))


def _ever_given(record: Record, given: State) -> Iterator[tuple[Key, Values]]:
    """The likeliest first."""
    for key, entry in record.all_entries():
        yield key, {name: claim.wrote for name, claim in entry.claims.items()}
    yield from given.items()


def interpreted(live: Live, known: Mapping[Key, Sequence[Values]], now: int) -> Live:
    for kind in ON_DEMAND_KINDS.values():
        live = kind.interpret(live, known, now)
    return live


def resolved(declared: Declared, view: View, owner: str | None, time: int) -> Declared:
    if view.widened is None:
        return declared
    mine = view.record.settled(view.live.objects).owners.get(owner or "", {})
    for kind in ON_DEMAND_KINDS.values():
        declared = kind.resolve(declared, Moment(view.live, mine, view.facts, time))
    return declared
