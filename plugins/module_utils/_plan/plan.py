"""The plan: everything that follows from the declared policy, the record and the live cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._model.cluster import Facts, Live
from .._model.declared import Declared
from .._model.errors import InvalidPolicy, Problem
from .._model.record import Record
from .._model.settings import Settings
from .changes import Change, changes_of
from .checks import problems_of
from .intents import confirmed, intended
from .order import Ordered, ordered
from .ownership import Ownership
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


def make_plan(
    declared: Declared, live: Live, record: Record, facts: Facts, settings: Settings, owner: str | None
) -> Plan:
    """`owner` is None for a run that keeps no record. Raises InvalidPolicy with every problem that can be seen."""
    record = record.settled(live.objects)
    ownership = Ownership(declared, live, record, settings, owner)
    target = target_of(declared, live, ownership, settings)
    problems = [*declared.problems, *ownership.conflicts(), *problems_of(declared, live, target, facts)]
    if problems:
        raise InvalidPolicy(problems)
    applied_exclusive = record.exclusive.get(owner or "") == sorted(settings.exclusive)
    changes = changes_of(live, target, ownership, applied_exclusive)
    order = ordered(live, target, facts)
    during = after = record
    if owner:
        after = confirmed(record, owner, target, settings.exclusive)
        during = intended(record, after, owner, live, target, changes, order)
    return Plan(target, changes, order, during, after, [*declared.warnings, *dict.fromkeys(target.warnings)])
