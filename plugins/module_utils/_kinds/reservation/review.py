"""What the changes to reservations mean for other reservations and for jobs. Slurm would refuse many of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property

from ..._model.cluster import Job
from ..._model.errors import Problem, listed
from ..._model.findings import MAY_BE_KILLED, Impact, Refusal, named_jobs
from ..._model.notation import hosts, ranged
from ..._model.objects import RESERVATION, Key, Values
from ..._model.releases import PICKING_IGNORES_MAINT, PICKING_IGNORES_OVERLAP
from ..._model.view import JOBS, NODES
from ..kind import Review
from .access import admits
from .checks import faults_of
from .fields import ALL, has_flag, has_nodes, is_in_part, is_picked, may_overlap, named_nodes, shares_nodes
from .order import rounds
from .schedule import Schedule, Slot, wall
from .writing import update_words

_OVERLAP, _JOBS = "reservation_overlap", "reservation_jobs"
_ANEW = "reservation_made_anew"
_REACHING, _INSIDE = "jobs_reach_into_reservation", "jobs_in_reservation"


def review(given: Review) -> Iterator[Problem | Refusal | Impact]:
    proposal = given.proposal
    patches = proposal.patches(RESERVATION)
    faults = [proposal.problem(key, *fault) for key, patch in patches.items() for fault in faults_of(key, patch, given)]
    yield from faults or _Reviewer(given, patches).findings()


class _Reviewer:
    def __init__(self, given: Review, patches: Mapping[Key, Values]) -> None:
        self._view, self._proposal, self._patches = given.view, given.proposal, patches
        self._before, self._after = given.proposal.live.objects, given.proposal.objects
        self._details, self._now = given.proposal.live.details, wall(given.view.now)
        deleted = {key for one in rounds(given.proposal.live, self._after, given.view.now) for key in one.deleted}
        self._updates = {
            key: update_words(self._before[key], self._after[key], self._details[key], self._now)
            for key in patches
            if key in self._before and key not in deleted
        }

    def findings(self) -> Iterator[Refusal | Impact]:
        for key in self._proposal.removed(RESERVATION):
            yield from self._deleted(key, "would be removed")
        for key in self._patches:
            words = self._updates.get(key)
            if words == []:
                continue
            if words:
                yield from self._changed_around_jobs(key)
            elif key in self._before:
                why = f"has to be made anew for its new {listed(self._patches[key])}"
                yield from self._deleted(key, why)
                yield Impact(_ANEW, f"{key} {why}. Slurm picks again whatever it had picked for it.")
            else:
                yield from self._deleted(key, "has to take the place of one that has ended")
            yield from self._overlaps(key)
            yield from self._jobs_in_the_way(key)

    # The jobs in it

    def _inside(self, key: Key) -> list[Job]:
        return [job for job in self._view.ask(JOBS) if key.name in job.reservations and not job.has_ended]

    def _deleted(self, key: Key, what: str) -> Iterator[Refusal]:
        if jobs := self._inside(key):
            yield Refusal(
                _JOBS,
                f"{key} {what}, but it has {named_jobs(jobs)}. Slurm does not allow that. Wait for them to end, cancel "
                "them, or take pending ones out with `scontrol update JobId=ID Reservation=`.",
            )

    def _changed_around_jobs(self, key: Key) -> Iterator[Refusal | Impact]:
        jobs, before, after = self._inside(key), self._before[key], self._after[key]
        if not jobs:
            return
        shut_out = [
            job
            for job in jobs
            if admits(before, job.user, job.account, self._view)
            and not admits(after, job.user, job.account, self._view, self._after)
        ]
        if shut_out:
            todo = "Wait for them to end, or cancel them."
            yield Refusal(_JOBS, f"{key} would no longer admit {named_jobs(shut_out)}, which it has. {todo}")
        slot = Schedule.of(after).current(self._now)
        cut = [job for job in jobs if slot and not job.pending and _runs_after(job, slot.end)]
        if slot and cut and not has_flag(after, "flex"):
            message = f"Slurm may end {named_jobs(cut, 'running')} when {key} ends, at {slot.end.isoformat()}."
            yield Impact.on(MAY_BE_KILLED, cut, message)
        yield Impact.on(_INSIDE, jobs, f"{key} changes in {listed(self._patches[key])}, and has {named_jobs(jobs)}.")

    # Its nodes

    def _is_placed_anew(self, key: Key) -> bool:
        return key in self._patches and (self._updates.get(key) is None or "node_count" in self._patches[key])

    def _is_picked_anew(self, key: Key) -> bool:
        """Whether Slurm chooses its nodes in this run."""
        return self._is_placed_anew(key) and is_picked(self._after[key]) and "nodes" not in self._after[key]

    def _nodes(self, key: Key) -> set[str]:
        """Those that it is known to have afterwards."""
        values = self._after[key]
        if self._is_picked_anew(key) or not has_nodes(values):
            return set()
        if values.get("nodes") == ALL:
            return set(self._view.ask(NODES))
        if "nodes" in values:
            return named_nodes(values)
        if key in self._patches and self._updates.get(key) is None:
            return set(self._view.nodes_of(values["partition"]))
        return set(hosts(self._details[key]["nodes"]))

    def _meeting(self, key: Key, other: Key) -> Slot | None:
        mine, theirs = (Schedule.of(self._after[one]).in_slurm(self._now) for one in (key, other))
        return mine.meets(theirs, self._now)

    def _rivals(self, key: Key) -> Iterator[tuple[Key, Slot]]:
        """The others that hold whole nodes at the same time."""
        for other, theirs in self._after.items():
            if other.kind == RESERVATION and other != key and self._must_avoid(key, theirs):
                slot = self._meeting(key, other)
                if slot and not (is_in_part(theirs) and is_in_part(self._after[key])):
                    yield other, slot

    def _must_avoid(self, key: Key, theirs: Values) -> bool:
        values, version = self._after[key], self._view.facts.controller_version
        if shares_nodes(values) or not (is_picked(values) and self._is_placed_anew(key)):
            return not may_overlap(values, theirs)
        ignored = {"overlap": PICKING_IGNORES_OVERLAP, "maint": PICKING_IGNORES_MAINT}
        return not has_flag(theirs, *(flag for flag, when in ignored.items() if when.holds_on(version)))

    def _overlaps(self, key: Key) -> Iterator[Refusal]:
        for other, slot in self._rivals(key):
            common = self._nodes(key) & self._nodes(other)
            is_told_there = other < key and other in self._patches and self._updates.get(other) != []
            if not common or (is_told_there and not may_overlap(self._after[key], self._after[other])):
                continue
            todo = "Move one of them, or give this one the flag overlap."
            if not Schedule.of(self._after[key]).meets(Schedule.of(self._after[other]), self._now):
                todo = "Slurm knows no `until`, and sees that as repeating for ever. Give this one the flag overlap."
            yield Refusal(_OVERLAP, f"{key} would overlap {other} on {ranged(common)}, {slot}. {todo}")

    def _jobs_in_the_way(self, key: Key) -> Iterator[Refusal | Impact]:
        values = self._after[key]
        schedule = Schedule.of(values)
        slot = (schedule.current if self._updates.get(key) else schedule.to_create)(self._now)
        if slot is None or is_in_part(values) or not has_nodes(values):
            return
        running = [job for job in self._running if _runs_after(job, slot.start) and key.name not in job.reservations]
        if self._is_picked_anew(key):
            yield from self._too_few_nodes(key, [] if has_flag(values, "ignore_jobs") else running)
            return
        nodes = self._nodes(key)
        if jobs := [job for job in running if not nodes.isdisjoint(job.node_names)]:
            reach = f"{named_jobs(jobs, 'running')} may run beyond {slot.start.isoformat()}, on the nodes of {key}."
            if has_flag(values, "ignore_jobs"):
                yield Impact.on(_REACHING, jobs, f"{reach} They go on.")
            else:
                todo = "Let it start later, wait for them to end, or add the flag ignore_jobs, with which they go on."
                yield Refusal(_JOBS, f"{reach} Slurm does not allow that. {todo}")

    def _too_few_nodes(self, key: Key, jobs: Sequence[Job]) -> Iterator[Refusal]:
        values = self._after[key]
        partition, sharing = values["partition"], self._picked_beside(key)
        nodes = set(self._view.nodes_of(partition))
        jobs = [job for job in jobs if not nodes.isdisjoint(job.node_names)]
        left = max(len(self._free(key).difference(*(job.node_names for job in jobs))) - sum(sharing.values()), 0)
        if left < int(values["node_count"]):
            takers = [
                *(str(other) for other, __ in self._rivals(key) if other in sharing or nodes & self._nodes(other)),
                *([named_jobs(jobs, "running")] * bool(jobs)),
            ]
            beside = f" beside {listed(takers)}" if takers else ""
            yield Refusal(
                _OVERLAP,
                f"{key} needs {values['node_count']} of the nodes in partition {partition}, which then has {left}"
                f"{beside}. Lower node_count, move it, or name another partition.",
            )

    def _free(self, key: Key) -> set[str]:
        """The nodes that Slurm can pick for it, as far as they are known."""
        taken = (self._nodes(other) for other, __ in self._rivals(key))
        return set(self._view.nodes_of(self._after[key]["partition"])).difference(*taken)

    def _picked_beside(self, key: Key) -> dict[Key, int]:
        """The counts of others for which Slurm must pick among the same nodes, at one time."""
        counts: dict[Key, int] = {}
        for other, __ in self._rivals(key):
            theirs = self._after[other]
            if not self._is_picked_anew(other) or is_in_part(theirs) or shares_nodes(theirs):
                continue
            if self._free(other) <= self._free(key) and all(self._meeting(other, third) for third in counts):
                counts[other] = int(theirs["node_count"])
        return counts

    @cached_property
    def _running(self) -> list[Job]:
        return [job for job in self._view.ask(JOBS) if not job.pending and not job.has_ended]


def _runs_after(job: Job, time: datetime) -> bool:
    return not job.end or datetime.fromisoformat(job.end) > time
