"""Who may use a reservation, and whom one keeps waiting."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import timedelta

from ..._model.cluster import Job
from ..._model.names import lower
from ..._model.notation import hosts
from ..._model.objects import ACCOUNT, RESERVATION, Key, State, Values
from ..._model.tree import ancestors
from ..._model.values import items
from ..._model.view import GROUP_MEMBERS, View
from ..kind import Cause
from .fields import is_in_part
from .schedule import held_slot, wall


def _lets_in(members: Sequence[str], names: Sequence[str]) -> bool:
    if members and members[0].startswith("-"):
        return not any(f"-{name}" in members for name in names)
    return not members or any(name in members for name in names)


def admits(values: Values, user: str, account: str, view: View, state: State | None = None) -> bool:
    """Every list that it has must let them in. Without a user, it is about all of the account's."""
    above = [key.name for key in ancestors(state or view.live.objects, Key(ACCOUNT, account))]
    groups = items(values.get("groups", ""))
    user = lower(user)  # an association has the login in lower case, and a reservation or a group as it is
    members = [view.ask(GROUP_MEMBERS, group) for group in groups]
    if groups and not any(user == lower(login) for logins in members for login in logins or ()):
        return False
    users, accounts = items(lower(values.get("users", ""))), items(values.get("accounts", ""))
    return _lets_in(users, [user]) and _lets_in(accounts, [account, *above])


def _reservations(view: View) -> Iterator[tuple[Key, Values, Values]]:
    live = view.live
    return ((key, values, live.details[key]) for key, values in live.objects.items() if key.kind == RESERVATION)


def open_to(association: Key, view: View) -> Iterator[tuple[Key, str]]:
    for key, values, details in _reservations(view):
        if admits(values, association.user, association.name, view):
            parts = [str(held_slot(details)), details["repeat"] and f"and then {details['repeat']}"]
            parts += [details["repeat"] and values.get("until", "") and f"until {values['until']}"]
            parts += [details["nodes"] and f"on {details['nodes']}"]
            parts += [values.get("licenses", "") and f"with {values['licenses']}"]
            yield key, " ".join(filter(None, parts))


def holds_back(job: Job, view: View) -> Iterator[Cause]:
    now = wall(view.now)
    for key, values, details in _reservations(view):
        slot = held_slot(details)
        if job.reservations == (key.name,) and slot.start > now:
            yield Cause(key, "start", f"it asks for {key}, which begins at {slot.start.isoformat()}")
        reaches_into_it = job.minutes is None or now + timedelta(minutes=job.minutes) > slot.start
        if job.reservations or is_in_part(values) or not reaches_into_it:
            continue
        reserved = set(hosts(details["nodes"]))
        choices = {node for name in job.partitions for node in view.nodes_of(name)}
        too_few_left = len(choices - reserved) < job.tres.get("node", 1) <= len(choices)
        if too_few_left or not reserved.isdisjoint(job.node_names):
            text = f"{key} holds {details['nodes']} {slot}, and the job needs those nodes and would not end before"
            yield Cause(key, "start", text)
