"""method: limit. GrpTRESMins becomes the declared base plus the entries, as an ordinary declared value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from .._model.declared import Declared
from .._model.errors import Problem, listed
from .._model.objects import Key, State
from .._model.tree import ancestors
from .._model.tres import amounts, canonical
from .entries import LIMIT
from .plan import CLOSED, REVERSING, Item

_FIELD = "grp_tres_mins"


def add_to_limits(declared: Declared, items: Iterable[Item], live: State) -> None:
    changes: defaultdict[Key, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for item in items:
        if item.method != LIMIT or item.status == REVERSING:
            continue
        ((key, seconds),) = item.posting.price.lines.items()
        # A job counted against every limit above it. An entry without a job is for the one that it names.
        holders = [key, *ancestors(live, key)] if item.posting.run else [key]
        found = [(holder, name) for holder in holders for name in _base(declared, holder) if name in seconds]
        for holder, name in found:
            changes[holder][name] -= seconds[name] / 60
        missing = not found if item.posting.run else len(found) < len(seconds)
        if missing and item.status != CLOSED:
            where = f"{key} or an account above it" if item.posting.run else str(key)
            what = "one of the job's TRES" if item.posting.run else listed(seconds)
            message = f"{item.id}: method limit adds to a declared base. Declare {_FIELD} for {what} on {where}."
            declared.problems.append(Problem(item.path, message))
    for key, minutes in changes.items():
        totals = {name: base + round(minutes.get(name, 0)) for name, base in _base(declared, key).items()}
        declared.present[key] = {
            **declared.present[key],
            _FIELD: canonical({name: max(total, 0) for name, total in totals.items()}),
        }
        if min(totals.values()) < 0:
            message = f"The ledger's charges exceed the {_FIELD} of {key}, which stops at 0."
            declared.warnings.append(Problem(declared.path(key, _FIELD), message))


def _base(declared: Declared, key: Key) -> dict[str, int]:
    return amounts(declared.present.get(key, {}).get(_FIELD, ""))
