"""What is wrong with the reservations that a plan makes or changes, whatever is in the queue."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from ..._model.errors import Problem, listed, suggestion
from ..._model.objects import ASSOCIATION, RESERVATION, Key, State, Values
from ..._model.releases import RESERVED_CORES_ARE_PICKED_AS_FOR_A_JOB
from ..._model.values import items
from ..._model.view import GROUP_MEMBERS, HAS_LOGIN, NODES
from ..kind import Proposal, Review
from ..license import LICENSE, counts_in, seats
from .fields import SCHEDULE, contradictions, has_nodes, is_picked, named_nodes
from .schedule import DAY, STEPS, Schedule, has_schedule, wall

_Fault = tuple[str, str]  # a field, and what is wrong


def lacking_licenses(values: Values, state: State) -> list[str]:
    counts = counts_in(values.get("licenses", ""))
    return [name for name, count in counts.items() if seats(state.get(Key(LICENSE, name), {})) < count]


def check_licenses(proposal: Proposal) -> Iterator[Problem]:
    """Slurm purges a reservation at the next reconfigure if it holds more of a license than there is."""
    live, objects = proposal.live.objects, proposal.objects
    for key, values in objects.items():
        if key.kind != RESERVATION:
            continue
        is_as_it_was = values.get("licenses") == live.get(key, {}).get("licenses")
        for name in lacking_licenses(values, objects):
            license_key, held = Key(LICENSE, name), counts_in(values["licenses"])[name]
            if is_as_it_was and name in lacking_licenses(values, live):
                continue
            if license_key not in objects and license_key not in live:
                hint = suggestion(name, proposal.names_of(LICENSE)) or " Declare it."
                yield proposal.problem(key, "licenses", f"{license_key} does not exist.{hint}")
                continue
            left = seats(objects.get(license_key, {}))
            message = f"{key} holds {held} of {license_key}, of which there would be {left}. Change one of the two."
            yield proposal.problem(
                license_key if is_as_it_was else key, "count" if is_as_it_was else "licenses", message
            )


def faults_of(key: Key, patch: Values, review: Review) -> Iterator[_Fault]:
    """Only what the plan has a part in counts."""
    proposal = review.proposal
    values, now = proposal.objects[key], wall(review.view.now)
    if "odd" in proposal.live.details.get(key, {}):
        yield "", "Slurm has a reservation of this name with settings that no field holds. Delete it, or rename this."
        return
    if not has_schedule(values):
        yield "", "a reservation needs a start, and a duration or an end."
        return
    yield from (("", message) for message in contradictions(values))
    if not has_nodes(values) and "licenses" not in values:
        yield "", "it would hold nothing. Give it nodes, a node_count, a core_count, a partition, tres or licenses."
    if values.keys().isdisjoint(("users", "groups", "accounts")):
        yield "", "nobody could use it. Give it users, groups or accounts. For maintenance, write `users: [root]`."
    if not patch.keys().isdisjoint(SCHEDULE):
        yield from _of_schedule(values, now)
    if not patch.keys().isdisjoint(("users", "groups", "accounts")):
        yield from _of_people(values, patch, review)
    yield from _of_nodes(values, patch, review)
    if "licenses" in values:
        together = overbooked_licenses(key, values, proposal.objects, proposal.objects, now)
        yield from (("licenses", message) for message in together)


def _of_nodes(values: Values, patch: Values, review: Review) -> Iterator[_Fault]:
    if is_picked(values) and "partition" not in values:
        yield "", "the cluster has no default partition for Slurm to pick from. Name a partition."
    if "nodes" in patch and (unknown := sorted(named_nodes(values) - review.view.ask(NODES).keys())):
        hint = suggestion(unknown[0], review.view.ask(NODES)) or " Check the spelling."
        yield "nodes", f"Slurm has no node {listed(unknown)}.{hint}"
    is_old = not RESERVED_CORES_ARE_PICKED_AS_FOR_A_JOB.holds_on(review.view.facts.controller_version)
    if is_old and "core_count" in values and len(named_nodes(values)) > 1 and {"nodes", "core_count"} & patch.keys():
        yield "nodes", "this Slurm spreads no core_count over named nodes. Name one node, or write a node_count."


def _of_schedule(values: Values, now: datetime) -> Iterator[_Fault]:
    schedule = Schedule.of(values)
    ends_next_day = (schedule.start + schedule.length).date() > schedule.start.date()
    if "until" in values and not schedule.repeat:
        yield "until", "only a reservation that repeats has `until`. Add `repeat`, or write `end`."
    elif schedule.current(schedule.start) is None:
        yield "until", f"it would never begin, since `until` is {values['until']}. Correct that, or its start."
    elif schedule.current(now) is None:
        yield "", "it would be over by now. Declare its schedule, or write `state: absent`."
    elif schedule.repeat and schedule.length > STEPS.get(schedule.repeat, DAY):
        yield "duration", f"it would not end before it repeats ({schedule.repeat}). Shorten it."
    elif schedule.repeat in ("weekday", "weekend") and ends_next_day:
        message = (
            f"Slurm finds the next {schedule.repeat} from the day on which a reservation ends, and so would repeat "
            "this one on wrong days. Let it end before midnight, or declare a weekly one for each day."
        )
        yield "duration", message


def _of_people(values: Values, patch: Values, review: Review) -> Iterator[_Fault]:
    view, objects = review.view, review.proposal.objects
    for group in items(patch.get("groups", "")):
        members = view.ask(GROUP_MEMBERS, group)
        if not members:
            lack = f"no Unix group {group}. Check the spelling" if members is None else f"nobody in {group}. Add them"
            yield "groups", f"the controller has {lack}."
    users = items(values.get("users", ""))
    if without_login := [user for user in users if not view.ask(HAS_LOGIN, user.lstrip("-"))]:
        yield "users", f"the controller has no Unix login for {listed(without_login)}. Check the spelling."
        return
    if not view.facts.enforces_associations:
        return
    in_slurm = {key.user.lower() for key in objects if key.kind == ASSOCIATION}
    if strangers := [user for user in users if user.lstrip("-").lower() not in in_slurm]:
        yield "users", f"Slurm has no association for {listed(strangers)}. Add them to an account's users."
        return
    people = [user for user in users if not user.startswith("-")]
    people += [user for group in items(values.get("groups", "")) for user in view.ask(GROUP_MEMBERS, group) or ()]
    held = {(key.name, key.user.lower()) for key in objects if key.kind == ASSOCIATION}
    for account in (name for name in items(values.get("accounts", "")) if not name.startswith("-")):
        if outside := [user for user in people if (account, user.lower()) not in held]:
            message = f"beside accounts, Slurm wants each user to be in each, and {account} lacks {listed(outside)}."
            yield "accounts", f"{message} Keep one of the two lists."


def overbooked_licenses(key: Key, values: Values, objects: State, licenses: State, now: datetime) -> Iterator[str]:
    """Slurm adds up all that overlap this one, whether or not they overlap each other."""
    schedule, held = Schedule.of(values), counts_in(values["licenses"])
    others = {
        other: counts_in(theirs["licenses"])
        for other, theirs in objects.items()
        if other.kind == RESERVATION and other != key and "licenses" in theirs and has_schedule(theirs)
        if schedule.meets(Schedule.of(theirs), now)
    }
    for name, count in sum(others.values(), Counter(held)).items():
        total = seats(licenses.get(Key(LICENSE, name), {}))
        if name in held and count > total:
            rivals = listed(other for other, counts in others.items() if counts[name])
            message = f"with {rivals}, it would hold {count} of license {name} at one time, and there are {total}."
            yield f"{message} Lower one, or move it."
