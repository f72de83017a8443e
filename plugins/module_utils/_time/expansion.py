"""An inventory at one time: its dated entries become ordinary declared objects, and the engine does the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from .._model.applied import Applied
from .._model.cluster import Live
from .._model.declared import Declared
from .._model.errors import Problem
from .._model.notices import Notice, names_of
from .._model.objects import Key, State, overlaid
from .._model.record import Claim, Entries, Entry
from .._model.view import RECORD, View
from .._plan.plan import aim_of
from .._plan.remit import Remit
from .allocations import settled_use
from .conflicts import conflicts
from .future import against_allocations
from .layers import Layers, Timeline
from .lists import rebased
from .temporary import against_absent, fitted

ENDED = "its dated entry has ended"


@dataclass(frozen=True)
class Expansion:
    declared: Declared
    view: View  # with the record as planning is to take it
    base: Declared  # without the dated entries
    timeline: Timeline
    layers: Layers
    time: int

    @property
    def since(self) -> int:
        """When an entry last began or ended."""
        return max((time for time in self._dates() if time <= self.time), default=0)

    @property
    def next_date(self) -> int:
        return min((time for time in self._dates() if time > self.time), default=0)

    def _dates(self) -> Iterator[int]:
        for entry in self.base.temporary:
            yield from entry.period
        for allocation in self.base.allocations:
            yield from allocation.period

    @property
    def added(self) -> frozenset[Key]:
        return frozenset(key for key in self.layers.patches if key not in self.timeline.ordinary)

    @property
    def lent(self) -> frozenset[tuple[Key, str]]:
        return frozenset(
            (key, name)
            for key, patch in self.layers.patches.items()
            if key in self.timeline.ordinary
            for name in patch.keys() - self.base.present.get(key, {}).keys()
        )

    @property
    def closed(self) -> set[Key]:
        """The QOS of the allocations that are not in force."""
        return {one.qos for one in self.base.allocations if not one.period.holds_at(self.time)}


def expand(base: Declared, view: View, remit: Remit, time: int) -> Expansion:
    owner, live = remit.owner or "", view.live
    applied = view.record.applied.get(owner, Applied())
    mine = view.record.settled(live.objects).owners.get(owner, {})
    ended = {key: ENDED for key in applied.added if mine.get(key, Entry()).created}
    base = replace(base, ended={**ended, **base.ended})

    ordinary: State = {}
    if base.temporary or base.allocations:
        ordinary = aim_of(base, _as_last_written(live, mine), view.record, view.facts, remit).target.objects
    taken = list(_names_taken(base, ordinary, remit))
    budgets = {allocation.qos for allocation in base.allocations}
    ordinary = {key: values for key, values in ordinary.items() if key not in budgets}
    entries = fitted(base.temporary, base, ordinary)
    timeline = Timeline(entries, base.allocations, ordinary, view.facts, settled_use(view.record.used, live.objects))
    layers = timeline.at(time)

    problems = [*taken, *conflicts(entries), *against_allocations(timeline), *layers.problems]
    for entry in entries:
        if entry.period.end > time:
            problems += against_absent(entry, base)
    declared = _with_layers(base, layers, timeline).with_findings(problems)
    declared, view = _with_ended_fields_given_back(declared, view, owner, applied)
    return Expansion(declared, view, base, timeline, layers, time)


def _as_last_written(live: Live, mine: Entries) -> Live:
    """Without the hand edits of this owner's fields, which an entry must not take over."""
    objects = dict(live.objects)
    for key, entry in mine.items():
        if entry.claims and key in objects:
            objects[key] = overlaid(objects[key], {name: claim.wrote for name, claim in entry.claims.items()})
    return replace(live, objects=objects)


def _names_taken(base: Declared, ordinary: State, remit: Remit) -> Iterator[Problem]:
    for allocation in base.allocations:
        qos = allocation.qos
        if qos in base.paths or (qos in ordinary and not remit.settings.adopt):
            yield Problem(allocation.path, f"an allocation makes a QOS of its name, and {qos} exists. Choose another.")


def _with_layers(base: Declared, layers: Layers, timeline: Timeline) -> Declared:
    added = {key: patch for key, patch in layers.patches.items() if key not in timeline.ordinary}
    declared = base.with_borrowed({key: patch for key, patch in layers.patches.items() if key not in added})
    models = {model: layers.paths[key] for key, model in layers.models.items()}
    return replace(
        declared.with_objects({key: {**base.present.get(key, {}), **added[key]} for key in added}, {}),
        paths={**layers.paths, **base.paths},
        field_paths={**base.field_paths, **layers.field_paths},
        models={**models, **timeline.models()},
        budgets=layers.budgets,
    )


def _with_ended_fields_given_back(
    declared: Declared, view: View, owner: str, applied: Applied
) -> tuple[Declared, View]:
    """An ordinary revert leaves a field that somebody else has changed. That would keep an exception alive."""
    live = view.live.objects
    ended = [(key, name) for key, name in applied.lent if key in live and name not in declared.present.get(key, {})]
    record = view.record.settled(live) if ended else view.record
    mine, warnings = dict(record.owners.get(owner, {})), []
    for key, name in sorted(ended):
        claims: Mapping[str, Claim] = mine.get(key, Entry()).claims
        now = live[key].get(name, "")
        if name in claims and now not in claims[name]:
            back = rebased(key, name, claims[name].wrote, claims[name].found, now)
            mine[key] = replace(mine[key], claims={**claims, name: Claim(back, now)})
            message = (
                f"Somebody has changed {name} of {key} to {now or 'unset'} while a dated entry had it. "
                f"The entry has ended, so it becomes {back or 'unset'}."
            )
            warnings.append(Notice("hand_edit_ended", (), message, names_of(key)))
    if not warnings:
        return declared, view
    record = record.with_entries(owner, mine)
    return declared.with_findings(warnings=warnings), view.answering({RECORD: lambda: record})
