"""The plan: everything that follows from the declared policy, the record and the live cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._model.cluster import Facts, Live
from .._model.declared import Declared
from .._model.errors import InvalidPolicy, Problem
from .._model.record import Entries, Record
from . import newer
from .as_stored import declared_as_stored, record_as_stored
from .changes import Change, changes_of
from .checks import problems_of
from .held_back import flags_held_back
from .intents import confirmed, intended
from .order import Ordered, ordered
from .ownership import ownership_of
from .remit import Remit
from .target import Target, target_of


@dataclass(frozen=True)
class Plan:
    target: Target
    changes: Sequence[Change]
    order: Ordered
    record_during: Record
    record_after: Record
    warnings: Sequence[Problem]

    @property
    def writes(self) -> bool:
        return any(change.writes for change in self.changes)


def make_plan(declared: Declared, live: Live, record: Record, facts: Facts, remit: Remit) -> Plan:
    """Raises InvalidPolicy with every problem that can be seen."""
    settings, owner, late, scope = remit.settings, remit.owner, remit.late, remit.only
    record = record_as_stored(record.settled(live.objects), live, facts)
    declared = declared_as_stored(declared, facts)
    outside: Entries = {}
    if scope is not None:
        outside = {key: entry for key, entry in record.owners.get(owner or "", {}).items() if key not in scope}
        present = {key: values for key, values in declared.present.items() if key in scope}
        declared = replace(declared, present=present, absent=set())
    ownership = ownership_of(declared, live, record, remit)
    target = target_of(declared, live, ownership)
    problems = [*declared.problems, *ownership.conflicts(), *problems_of(declared, live, target, facts)]
    problems += newer.unknown_to_cluster(declared, live, record, facts, settings)
    problems += newer.unwritable(declared, live.objects, target.objects)
    if problems:
        raise InvalidPolicy(problems)
    applied_exclusive = record.exclusive.get(owner or "") == sorted(settings.exclusive)
    changes = changes_of(live, target, ownership, applied_exclusive)
    order = ordered(live, target, facts, [*late, *flags_held_back(live.objects, target.objects)])
    during = after = record
    if owner:
        exclusive = settings.exclusive if scope is None else record.exclusive.get(owner, [])
        after = confirmed(record, owner, replace(target, entries={**target.entries, **outside}), exclusive)
        during = intended(record, after, owner, live, target, changes, order)
    warnings = [
        *declared.warnings,
        *dict.fromkeys(target.warnings),
        *newer.losses(declared, live.objects, target.objects),
    ]
    return Plan(target, changes, order, during, after, warnings)
