"""Allocations, as a QOS for each, and as the lists of QOS that the accounts under them have."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .._model.applied import Used
from .._model.objects import ACCOUNT, QOS, ROOT, Key, State, Values, is_delta
from .._model.timeline import Allocation
from .._model.tree import children_of
from .._model.tres import canonical
from .._model.values import items, joined
from .closing import CLOSED
from .temporary import fields_to_copy

BUDGET = "grp_tres_mins"


def qos_values(allocation: Allocation, model: Values, used: Used | None, is_open: bool) -> dict[str, str]:
    """An association's counter decays with fairshare, so the budget is on a QOS with NoDecay."""
    earlier = used.earlier if used else {}
    left = {tres: max(minutes - earlier.get(tres, 0), 0) for tres, minutes in allocation.minutes.items()}
    values = fields_to_copy(model)
    values.pop("grp_wall", None)  # a budget too, which NoDecay would turn into another
    values["flags"] = joined([*items(model.get("flags", "")), "NoDecay"])
    values.update({BUDGET: canonical(left), "description": f"allocation of {allocation.account.name}"})
    return values if is_open else {**values, **CLOSED[allocation.qos.kind]}


def grouped_by_account(allocations: Sequence[Allocation]) -> dict[Key, list[Allocation]]:
    by_account: dict[Key, list[Allocation]] = {}
    for allocation in allocations:
        by_account.setdefault(allocation.account, []).append(allocation)
    return by_account


class Under(NamedTuple):
    """An account or an association whose jobs run under allocations."""

    key: Key
    default: Allocation
    patch: Values  # empty if it has all from its parent


def under_allocations(allocations: Sequence[Allocation], state: State) -> Iterator[Under]:
    """For those that are in force. An account's own replace those of the accounts above it."""
    by_account = grouped_by_account(allocations)
    children: Mapping[Key, set[Key]] = children_of(state) if by_account else {}
    pending: list[tuple[Key, Sequence[Allocation], frozenset[str]]] = [(ROOT, (), frozenset())]
    while pending:
        key, above, allowed = pending.pop()
        own = by_account.get(key, above)
        if own:
            default = min(own, key=lambda allocation: (allocation.period.end, allocation.qos))
            if key in by_account:
                allowed = frozenset(name for one in own for name in (one.qos.name, *one.also_qos))
                patch = {"qos": joined(allowed), "default_qos": default.qos.name}
            else:
                patch, allowed = _below_an_allocation(state[key], allowed, {one.qos.name for one in own})
            yield Under(key, default, patch)
        if key.kind == ACCOUNT:
            pending += [(child, own, allowed) for child in children.get(key, ())]


def _below_an_allocation(
    values: Values, allowed: frozenset[str], allocations: set[str]
) -> tuple[dict[str, str], frozenset[str]]:
    """A list of its own would lead around the allocations, so it goes. What it withholds of also_qos stays so."""
    patch = {name: "" for name in ("qos", "default_qos") if name in values}
    members = items(values.get("qos", ""))
    if is_delta(values.get("qos", "")):
        withheld = {member[1:] for member in members if member[0] == "-"}
    else:
        withheld = set(allowed.difference(members)) if members else set()
    if withheld := (withheld & allowed) - allocations:
        allowed -= withheld
        patch["qos"] = joined(allowed)
    return patch, allowed


def settled_use(used: Mapping[str, Used], live: State) -> dict[str, Used]:
    """With the minutes of each QOS that a run has deleted counted, and those of one that it has not dropped."""
    result = {}
    for name, (earlier, leaving) in used.items():
        if Key(QOS, name) not in live:
            earlier = {tres: earlier.get(tres, 0) + leaving.get(tres, 0) for tres in sorted({*earlier, *leaving})}
        if earlier:
            result[name] = Used(earlier, {})
    return result
