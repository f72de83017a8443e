"""method: limit. GrpTRESMins becomes the declared base plus the entries, as an ordinary declared value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from .._model.declared import Declared
from .._model.errors import Problem, listed
from .._model.notices import Notice, names_of
from .._model.objects import Key, State
from .._model.renaming import renamed
from .._model.tree import ancestors
from .._model.tres import amounts, canonical
from .entries import LIMIT
from .journal import Journal
from .plan import Item
from .statuses import CLOSED, REVERSING

_FIELD = "grp_tres_mins"


def with_limits(declared: Declared, items: Iterable[Item], live: State) -> Declared:
    """A refund raises a limit, and a charge lowers it."""
    added_minutes: defaultdict[Key, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    problems = []
    for item in items:
        if item.method != LIMIT or item.status == REVERSING:
            continue
        # Any further line is for the QOS of an allocation.
        (key, seconds), *allocations = item.posting.price.lines.items()
        # A job counted against every limit above it. An entry without a job is for the one that it names.
        holders = [key, *ancestors(live, key)] if item.posting.run else [key]
        holders = [*(renamed(holder, declared.new_names) for holder in holders), *(qos for qos, __ in allocations)]
        limits = [(holder, tres) for holder in holders for tres in _base(declared, holder) if tres in seconds]
        for holder, tres in limits:
            added_minutes[holder][tres] -= seconds[tres] / 60
        if item.status == CLOSED or allocations:
            continue
        if item.posting.run and not limits:
            problems.append(_no_base(item, "one of the job's TRES", f"{key} or an account above it"))
        if not item.posting.run and len(limits) < len(seconds):
            problems.append(_no_base(item, listed(seconds), str(key)))
    return _with_minutes(declared.with_findings(problems), added_minutes)


def with_applied_limits(declared: Declared, journal: Journal, owner: str, live: State) -> Declared:
    """As the journal has them, for a run that leaves the ledger's entries as they are."""
    postings = journal.postings_of(owner).items()
    return with_limits(declared, [Item(name, CLOSED, posting) for name, posting in postings if posting.applied], live)


def _with_minutes(declared: Declared, added_minutes: Mapping[Key, Mapping[str, float]]) -> Declared:
    objects, warnings = {}, []
    for key, minutes in added_minutes.items():
        totals = {tres: base + round(minutes.get(tres, 0)) for tres, base in _base(declared, key).items()}
        limit = canonical({tres: max(total, 0) for tres, total in totals.items()})
        objects[key] = {**declared.present[key], _FIELD: limit}
        if min(totals.values()) < 0:
            message = f"The ledger's charges exceed the {_FIELD} of {key}, which stops at 0."
            warnings.append(Notice("ledger_falls_short", declared.path(key, _FIELD), message, names_of(key)))
    return declared.with_objects(objects, paths={}).with_findings(warnings=warnings)


def _base(declared: Declared, key: Key) -> dict[str, int]:
    return amounts(declared.present.get(key, {}).get(_FIELD, ""))


def _no_base(item: Item, what: str, where: str) -> Problem:
    message = f"{item.id}: method limit adds to a declared base. Declare {_FIELD} for {what} on {where}."
    return Problem(item.path, message)
