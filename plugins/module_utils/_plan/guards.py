"""Guards: reasons to refuse a valid plan. Each has its own override, where Slurm allows the change at all."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._kinds.registry import references
from .._model.cluster import RUNAWAY, Job, Live, Reservation
from .._model.errors import counted, listed
from .._model.findings import Refusal
from .._model.names import lower
from .._model.objects import ACCOUNT, ASSOCIATION, QOS, RESERVATION, USER, Key, State
from .._model.releases import QOS_WITH_JOBS_CANNOT_BE_DELETED, Version, release
from .._model.settings import Settings
from .._model.steps import Expected
from .._model.values import items

MAX_REMOVALS, PLAN_ID, JOBS, QOS_IN_USE = "max_removals", "plan_id", "jobs", "qos_in_use"
INVENTORY, RESTART = "inventory", "restart"
END_RUNAWAYS = "`sacctmgr show runawayjobs` ends such jobs"
_MOST_JOB_IDS = 50


class PlanId(NamedTuple):
    """The policy and the ledger are applied one after the other, so each has its own part. Empty: nothing to do."""

    policy: str
    ledger: str = ""

    def __str__(self) -> str:
        # The prefix keeps YAML from reading it as a number.
        return "-".join(filter(None, ("plan", self.policy or "0", self.ledger)))

    def is_within(self, reviewed: str) -> bool:
        """Whether all that is left to do was reviewed."""
        __, __, digests = reviewed.strip().partition("-")
        policy, __, ledger = digests.partition("-")
        return self.policy in ("", policy) and self.ledger in ("", ledger)


def review_refusals(plan_id: PlanId, removals: Sequence[object], settings: Settings) -> Iterator[Refusal]:
    prefix = settings.prefix
    if settings.plan_id and not plan_id.is_within(settings.plan_id):
        yield Refusal(
            PLAN_ID,
            f"The plan is now {plan_id}, not the reviewed {settings.plan_id}: the inventory or the cluster has "
            f"changed. Review the preview again, and set {prefix}plan_id to its id.",
        )
    elif settings.plan_id is None and len(removals) > settings.max_removals:
        yield Refusal(
            MAX_REMOVALS,
            f"The plan has {counted(len(removals), 'removal')}, and {prefix}max_removals is {settings.max_removals}: "
            f"{listed(removals)}. If that is meant, set {prefix}plan_id={plan_id}, or raise the limit.",
        )


def inventory_refusals(unparsed: Sequence[str]) -> Iterator[Refusal]:
    if unparsed:
        yield Refusal(
            INVENTORY,
            f"Ansible could not load {listed(unparsed)}, so what that declares would count as removed. "
            "Repair it, or take it out of the inventory.",
        )


def jobs_in_the_way(
    removed: Collection[Key], live: Live, jobs: Sequence[Job], settings: Settings, version: Version
) -> dict[Key, list[Job]]:
    """By what they keep from being removed. An account stands for its associations."""
    by_id = {number: key for key, number in live.ids.items() if key in removed}
    can_override = not QOS_WITH_JOBS_CANNOT_BE_DELETED.holds_on(version)
    allowed = {lower(name) for name in settings.allow_qos_in_use} if can_override else set()
    found: dict[Key, list[Job]] = {}
    for job in jobs:
        account = Key(ACCOUNT, job.account)
        if account in removed or job.association in by_id:
            found.setdefault(account if account in removed else by_id[job.association], []).append(job)
        for name in job.qos:
            if Key(QOS, name) in removed and name not in allowed:
                found.setdefault(Key(QOS, name), []).append(job)
    return found


def job_refusals(
    removed: Collection[Key], live: Live, jobs: Sequence[Job], settings: Settings, version: Version
) -> Iterator[Refusal]:
    prefix = settings.prefix
    retire = f"To close it now and have a later run remove it, set {prefix}when_busy: retire."
    for key, theirs in sorted(jobs_in_the_way(removed, live, jobs, settings, version).items()):
        ids = [job.id for job in theirs]
        has = f"{key} would be removed, but it has {counted(len(ids), 'job')}: {listed(ids, _MOST_JOB_IDS)}."
        if runaways := [job.id for job in theirs if job.reason == RUNAWAY]:
            has += f" Only slurmdbd knows {listed(runaways, _MOST_JOB_IDS)}: {END_RUNAWAYS}."
        if key.kind == QOS and QOS_WITH_JOBS_CANNOT_BE_DELETED.holds_on(version):
            why = f"Slurm {release(version)} does not allow that, so {prefix}allow_qos_in_use cannot help."
            yield Refusal(QOS_IN_USE, f"{has} {why} Wait for them to end, or cancel them. {retire}")
        elif key.kind == QOS:
            override = f"add {key.name} to {prefix}allow_qos_in_use; its pending jobs will then never start"
            yield Refusal(QOS_IN_USE, f"{has} Wait for them to end, or {override}. {retire}")
        else:
            yield Refusal(JOBS, f"{has} Slurm does not allow that. Wait for them to end, or cancel them. {retire}")


def reservations_after(
    objects: State, removed: Collection[Key], reservations: Mapping[str, Reservation]
) -> dict[str, Reservation]:
    """Once a plan is applied. It has those of them in `objects` or `removed` that it has read."""
    found = {}
    for name, reservation in reservations.items():
        key = Key(RESERVATION, name)
        if key in objects:
            found[name] = replace(reservation, accounts=items(objects[key].get("accounts", "")))
        elif key not in removed:
            found[name] = reservation
    return found


def reservations_naming(
    accounts: Collection[Key], reservations: Mapping[str, Reservation]
) -> Iterator[tuple[str, list[Key]]]:
    for name, reservation in reservations.items():
        named = [Key(ACCOUNT, lower(member.removeprefix("-"))) for member in reservation.accounts]
        if found := [key for key in named if key in accounts]:
            yield name, found


def reservation_refusals(removed: Collection[Key], reservations: Mapping[str, Reservation]) -> Iterator[Refusal]:
    for name, going in reservations_naming(removed, reservations):
        yield Refusal(
            RESERVATION,
            f"{listed(going)} would be removed, but reservation {name} names that, so Slurm would purge the "
            f"reservation at its next reconfigure. Delete it, or change its Accounts with `scontrol update "
            f"ReservationName={name}`.",
        )


def newcomers(state: State, expected: Expected) -> Iterator[str]:
    """What the plan did not know of, and Slurm would delete or strip along with the objects that are to go."""
    going = {key for key, values in expected.items() if values is None}
    for key, values in state.items():
        if key not in going:
            needs = [other for __, __, other in references(key, {**values, **(expected.get(key) or {})})]
            needs += [Key(ACCOUNT, key.name), Key(USER, key.user)] if key.kind == ASSOCIATION else []
            yield from (f"{key} needs {other}" for other in needs if other in going and not _is_loose(key, other))


def _is_loose(holder: Key, other: Key) -> bool:
    """A user's default moves by itself, and a coordinator may live on in another cluster."""
    return holder.kind == USER or (holder.kind == ACCOUNT and other.kind == USER)
