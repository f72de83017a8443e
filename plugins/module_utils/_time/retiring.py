"""What is to go but has jobs is closed now, and kept until they have ended. No job is cancelled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from .._kinds.kind import Proposal
from .._kinds.partition import RIVALS
from .._kinds.qos import shortest_cycle
from .._kinds.registry import references
from .._limits.effective import Effective
from .._model.cluster import Job
from .._model.generated import is_generated_qos
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, USER, Key, State, Values, overlaid
from .._model.settings import RETIRE
from .._model.tree import access_of
from .._model.values import items, joined
from .._model.view import RESERVATIONS, View
from .._plan.checks import dependants_of
from .._plan.guards import jobs_in_the_way, reservations_after, reservations_naming
from .._plan.intents import before_detours
from .._plan.plan import Aim
from .closing import CLOSED, still_open
from .lists import extended, is_list


@dataclass(frozen=True)
class Reasons:
    """Why objects cannot go yet."""

    jobs: Mapping[Key, Sequence[Job]] = field(default_factory=dict)
    dependants: Mapping[Key, Sequence[str]] = field(default_factory=dict)  # of those whose entry has ended

    @property
    def keys(self) -> frozenset[Key]:
        return frozenset({*self.jobs, *self.dependants})


def may_wait(aim: Aim, closed: Collection[Key], passing: Collection[Key]) -> set[Key]:
    """The objects that are kept if they have jobs. For the others, the guards refuse the plan.

    `closed` has the QOS that stay, but leave all lists. `passing` has what is retiring, or was added for a while.
    """
    declared, settings = aim.ownership.declared, aim.ownership.remit.settings
    found = set()
    for key in aim.target.removed:
        if key.kind not in CLOSED or is_generated_qos(key.name):
            continue
        is_under_way = any(one in declared.ended or one in passing for one in declared.wholes(key))
        if is_under_way or settings.when_busy == RETIRE:
            found.add(key)
    if closed:
        listed = {other for key, values in _without_detours(aim).items() for __, __, other in references(key, values)}
        found.update(listed.intersection(closed))
    return found


def reasons_to_keep(aim: Aim, candidates: Collection[Key], jobs: Sequence[Job], view: View) -> Reasons:
    ownership, target = aim.ownership, aim.target
    dependants = dependants_of(Proposal(ownership.declared, view.live, target.objects, view.facts), target.removed)
    ended = {key for key in candidates if key in ownership.declared.ended and key in target.removed}
    if any(key.kind == ACCOUNT for key in ended):
        reservations = reservations_after(target.objects, target.removed, view.ask(RESERVATIONS))
        for name, accounts in reservations_naming(ended, reservations):
            for account in accounts:
                dependants.setdefault(account, []).append(f"reservation {name}")
    # To remove something else that is still needed is an error, which retiring must not hide.
    fit = {key for key in candidates if key in ended or key not in dependants}
    with_jobs = jobs_in_the_way(fit, view.live, jobs, ownership.remit.settings, view.facts.version)
    by_id = {number: key for key, number in view.live.ids.items() if key in fit and key.kind == ASSOCIATION}
    for job in jobs:
        association = by_id.get(job.association)
        if association and job not in with_jobs.setdefault(association, []):
            with_jobs[association].append(job)
    return Reasons(with_jobs, {key: dependants[key] for key in ended if key in dependants})


def kept_with(keys: Collection[Key], aim: Aim) -> set[Key]:
    """These objects, and of those that are to go all that they cannot do without."""
    live, removed = _without_detours(aim), aim.target.removed
    kept: set[Key] = set()
    pending = [key for key in keys if key in live]
    while pending:
        key = pending.pop()
        if key in kept:
            continue
        kept.add(key)
        needs = [other for __, __, other in references(key, live[key]) if other.kind != USER]
        if key.kind == ASSOCIATION:
            needs.append(Key(ACCOUNT, key.name))
        elif key in aim.ownership.declared.new_names:  # its usage moves all at once
            needs += [other for other in removed if other.kind == ASSOCIATION and other.name == key.name]
        pending += [other for other in needs if other in removed and key in removed]
    return kept


def retiring_fields(kept: Collection[Key], aim: Aim, jobs: Sequence[Job], view: View) -> State:
    """What to declare beyond the inventory, so that these objects stay closed and their pending jobs can start."""
    live, target = _without_detours(aim), aim.target
    fields: dict[Key, Values] = {
        key: _as_it_is_but_closed(key, live[key], aim) for key in kept if key in target.removed
    }
    fields.update(_without_rights(kept, aim))
    state = {**target.objects, **{key: overlaid(live[key], values) for key, values in fields.items()}}

    def change(key: Key, patch: Values) -> None:
        fields[key] = {**fields.get(key, {}), **patch}
        state[key] = overlaid(state[key], patch)

    for holder, name, member in sorted(_memberships(kept, live, target.objects)):
        value = state[holder].get(name, "")
        patch = {name: extended(holder, name, value, [member])}
        if patch[name] != value and not _closes_cycle(holder, patch, state):
            change(holder, patch)
    by_id = {number: key for key, number in view.live.ids.items() if key in state}
    in_use: defaultdict[Key, set[str]] = defaultdict(set)
    for job in jobs:
        if job.association in by_id:
            in_use[by_id[job.association]].update(job.qos)
    for key in sorted({*in_use, *kept} & state.keys()):
        if lacking := _lacking_qos(key, in_use[key], kept, state):
            change(key, {"qos": extended(key, "qos", state[key].get("qos", ""), lacking)})
    policy = Effective(dict(state), view.facts)
    for key in [key for key in kept if key.kind == ASSOCIATION and key in policy.access]:
        change(key, _without_open_qos(key, in_use[key], policy))
    return fields


def _as_it_is_but_closed(key: Key, now: Values, aim: Aim) -> dict[str, str]:
    values = {name: now.get(name, "") for name in aim.ownership.entry(key).claims}
    values.pop("coordinators", None)  # some of whom may go now
    return {**values, **CLOSED[key.kind]}


def _without_rights(kept: Collection[Key], aim: Aim) -> Iterator[tuple[Key, Values]]:
    """An administrator who leaves could open their own associations again."""
    live = aim.ownership.live
    for user in {Key(USER, key.user) for key in kept if key.kind == ASSOCIATION}:
        if user in aim.target.removed:
            claims = aim.ownership.entry(user).claims
            values = {name: live.objects[user].get(name, "") for name in claims.keys() & {"wckeys", "default_wckey"}}
            if user not in live.elsewhere and not aim.ownership.holder(user, "admin_level"):
                values["admin_level"] = ""
            yield user, values


def _without_detours(aim: Aim) -> State:
    """The live objects. What retires stays as it is, but not as a stopped run happened to leave it."""
    live = aim.ownership.live.objects
    earlier = before_detours(aim.unfinished, live)
    return {**live, **{key: overlaid(live[key], values) for key, values in earlier.items()}}


def _memberships(kept: Collection[Key], live: State, target: State) -> Iterator[tuple[Key, str, str]]:
    """Each list that has one of these objects now, and would lose it: its holder, its field, and the member."""
    ignored = {loser: winner for winner, loser in RIVALS.items()}
    for holder in target:
        if holder not in live or live[holder] == target[holder]:
            continue
        for name, member, other in references(holder, live[holder], with_loose=True):
            if other not in kept or not is_list(holder, name) or member.startswith("-"):
                continue
            if member not in items(target[holder].get(name, "")) and ignored.get(name) not in target[holder]:
                yield holder, name, other.name


def _closes_cycle(holder: Key, patch: Values, state: State) -> bool:
    """Slurm refuses a cycle of preemption. What the inventory declares then comes first."""
    return "preempt" in patch and bool(shortest_cycle({**state, holder: overlaid(state[holder], patch)}, holder.name))


def _lacking_qos(key: Key, in_use: set[str], kept: Collection[Key], state: State) -> set[str]:
    if key.kind not in (ACCOUNT, ASSOCIATION):
        return set()
    access = access_of(state, key)
    needed = {name for name in in_use if Key(QOS, name) in kept}
    if key in kept:
        needed.update(in_use, items(access.default))
    return {name for name in needed - access.allowed if Key(QOS, name) in state}


def _without_open_qos(key: Key, in_use: set[str], policy: Effective) -> Values:
    """A QOS with submit limits of its own replaces those that close an association. So it leaves the list."""
    access = policy.access[key]
    unwanted = {place.qos for place in still_open(policy, key)} - in_use
    left = access.allowed - unwanted
    if left == access.allowed or not left:
        return {}
    default = access.default if access.default in left or not access.default else min(left)
    return {"qos": joined(left), "default_qos": default}
