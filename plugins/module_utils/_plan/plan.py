"""The plan: everything that follows from the declared policy, the record and the live cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .._kinds.kind import Proposal
from .._model.cluster import Facts, Live
from .._model.declared import Declared
from .._model.errors import InvalidPolicy
from .._model.notices import Notice
from .._model.objects import Key
from .._model.record import Intent, Record
from . import newer
from .as_stored import declared_as_stored, record_as_stored
from .change import Change
from .changes import changes_of, still_loaded
from .checks import problems_of
from .held_back import flags_held_back
from .intents import confirmed, intents_of, values_passed
from .order import Ordered, ordered
from .ownership import Ownership, ownership_of
from .remit import Remit
from .target import Target, target_of


@dataclass(frozen=True)
class Plan:
    target: Target
    changes: Sequence[Change]
    order: Ordered
    record_during: Record  # wherever the run stops, Record.settled turns this into a true one
    record_after: Record
    warnings: Sequence[Notice]

    @property
    def writes(self) -> bool:
        return any(change.writes for change in self.changes)


@dataclass(frozen=True)
class Aim:
    """A target, before it is checked."""

    ownership: Ownership
    target: Target
    record: Record  # settled
    unfinished: Mapping[Key, Intent]  # what a run that stopped was writing


def aim_of(declared: Declared, live: Live, record: Record, facts: Facts, remit: Remit) -> Aim:
    settled = record_as_stored(record.settled(live.objects), live, facts)
    declared = _within(remit, declared_as_stored(declared, facts))
    ownership = ownership_of(declared, live, settled, remit)
    return Aim(ownership, target_of(declared, live, ownership), settled, record.intents)


def changes_for(aim: Aim) -> list[Change]:
    declared, live, remit = aim.ownership.declared, aim.ownership.live, aim.ownership.remit
    applied_exclusive = aim.record.exclusive.get(remit.owner or "") == sorted(remit.settings.exclusive)
    changes = changes_of(live, aim.target, aim.ownership, applied_exclusive)
    return changes + still_loaded(live, aim.target, {*aim.unfinished, *declared.absent})


def plan_for(aim: Aim, facts: Facts, now: int) -> Plan:
    """Raises InvalidPolicy with every problem that can be seen."""
    ownership, target, record = aim.ownership, aim.target, aim.record
    declared, live, remit = ownership.declared, ownership.live, ownership.remit
    problems = [
        *declared.problems,
        *ownership.conflicts(),
        *problems_of(Proposal(declared, live, target.objects, facts), target.removed),
        *newer.unknown_to_cluster(declared, live, record, facts, remit.settings),
        *newer.unwritable(declared, live.objects, target.objects),
    ]
    if problems:
        raise InvalidPolicy(problems)

    changes = changes_for(aim)
    order = ordered(live, target, facts, now, [*remit.late, *flags_held_back(live.objects, target.objects)])
    during = after = record
    if remit.owner:
        after = confirmed(record, remit.owner, target, remit)
        passed = values_passed(live, changes, order, aim.unfinished)
        intents = intents_of(record.owners.get(remit.owner, {}), live, target, passed)
        during = replace(after, exclusive=record.exclusive, intent_owner=remit.owner, intents=intents)
    warnings = [
        *declared.warnings,
        *dict.fromkeys(target.warnings),
        *newer.losses(declared, live.objects, target.objects),
    ]
    return Plan(target, changes, order, during, after, warnings)


def _within(remit: Remit, declared: Declared) -> Declared:
    if remit.only is None:
        return declared
    present = {key: values for key, values in declared.present.items() if remit.covers(key)}
    return replace(declared, present=present, absent=set(), ended={})
