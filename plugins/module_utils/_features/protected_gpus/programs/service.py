"""slurm-policy-balancer: the loop around the decision, and its commands."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...._programs.host import Trouble, load, say, try_lock
from .decide import Decision, decide, protections
from .memory import Memory, forget, recall, remember
from .model import (
    ENTITLED,
    FIRST,
    OTHER,
    OVERDUE,
    RUNNING,
    SERVED,
    SLURMS_OWN,
    VICTIM,
    Pending,
    Policy,
    Running,
    Snapshot,
    Update,
)
from .paths import GPU_SETTINGS
from .priorities import overtaken, send, set_begin, started_jobs
from .reservation import NAME, keep, read_reservations
from .snapshot import Reader, staying_jobs
from .status import status
from .victims import Victims

_SET_ASIDE_SECONDS = 300
_LOCK_SECONDS = 120
_ATTEMPTS = 3
# Between two looks at the victims: at least this long, and this many times as long as a look takes.
_PAUSE_SECONDS = 0.05
_PAUSE_FACTOR = 4
# How many jobs are asked about singly.
_DETAILS_IN_A_CYCLE = 20
_DETAILS_FOR_STATUS = 1000
# The name of each band by its highest priority, from the lowest band on.
_BANDS = {
    SLURMS_OWN: "Slurm's own",
    OTHER: "other",
    VICTIM: "victim",
    ENTITLED: "entitled",
    OVERDUE: "overdue",
    SERVED: "served",
    FIRST: "first",
}


def _policy(settings: Mapping[str, Any]) -> Policy:
    """Settings that an earlier version wrote lack the fields that have a default."""
    return Policy(**{name: settings[name] for name in Policy._fields if name in settings})


def _report(objections: str) -> None:
    if objections:
        say(f"scontrol said: {' '.join(objections.split())[:500]}")


def _announce(jobs: Iterable[Pending], news: str, dry_run: bool) -> None:
    """One line for each job, and for each array."""
    for submission, user in dict.fromkeys((job.submission, job.user) for job in jobs):
        say(f"job {submission} of {user}: would be {news}" if dry_run else f"job {submission} of {user}: {news}")


def _postpone(jobs: Sequence[Pending], until: int, dry_run: bool = False) -> None:
    new = [job for job in jobs if not job.postponed_until]
    _announce(new, "postponed: beyond the allowance, and there is no room", dry_run)
    if not dry_run:
        _report(set_begin(jobs, until))


def _resume(jobs: Sequence[Pending], dry_run: bool = False) -> None:
    _announce(jobs, "no longer postponed", dry_run)
    if not dry_run:
        _report(set_begin(jobs, 0))


def _apply(updates: Sequence[Update], dry_run: bool = False) -> None:
    to_band = "would go to band" if dry_run else "to band"
    for update in updates:
        band = next((name for top, name in _BANDS.items() if update.priority <= top), "running")
        say(f"job {update.job} of {update.user}: {to_band} {band}: {update.reason}")
    if not dry_run:
        _report(send(updates))


def _priorities_only(qos: str, memory: Memory | None = None) -> Snapshot:
    """A snapshot that is quick to read, and does not tell exactly what each job holds."""
    return Reader(most_details=0).read(qos, memory or Memory())


class Balancer:
    def __init__(self, dry_run: bool) -> None:
        self._dry_run = dry_run
        self._reader = Reader(_DETAILS_IN_A_CYCLE)
        self._chosen_at: dict[tuple[str, str], float] = {}  # by a victim and the job that it is for
        self._set_aside: dict[str, float] = {}  # until when
        self._ranked: set[str] = set()  # the pending jobs whose priority is ours
        self._remarks: set[str] = set()  # those of the last cycle
        self._victims: Victims | None = None  # those of the last cycle
        self._lock: int | None = None

    def require_lock(self, path: str) -> None:
        """One copy is active at a time, and keeps the lock until it exits. A dry run needs none."""
        if self._dry_run or self._lock is not None:
            return
        self._lock = try_lock(path)
        if self._lock is None:
            raise Trouble("another copy is active, so this one stands by")

    def cycle(self, settings: Mapping[str, Any]) -> None:
        now = time.monotonic()
        policy, memory = _policy(settings), recall(settings["lock"])
        self._set_aside = {job: until for job, until in self._set_aside.items() if until > now}
        reservations = read_reservations()
        snapshot = self._reader.read(policy.qos, memory, reservations.others)
        decision = decide(snapshot._replace(set_aside=frozenset(self._set_aside)), policy)
        lowerings = [update for update in decision.updates if update.priority == VICTIM]
        others = [update for update in decision.updates if update.priority != VICTIM]
        _apply([*self._departed(snapshot, policy), *others], self._dry_run)
        victims = Victims(decision, snapshot, policy)
        if victims.may_be_promoted:  # on a large cluster, the snapshot is seconds old by now
            _apply(victims.promote(staying_jobs()), self._dry_run)
        self._victims = victims
        _apply([update for update in lowerings if update.job in victims.remaining], self._dry_run)
        self._say_new_remarks(decision.remarks)
        postpone, resume, until = decision.postponements
        _resume(resume, self._dry_run)
        if self._dry_run:
            _postpone(postpone, until, dry_run=True)
            return
        just_ranked = self._ranked.intersection(update.job for update in decision.updates)
        _apply(overtaken(just_ranked, policy.qos))
        self._set_aside_if_stuck(decision, snapshot.running, now, settings["victim_seconds"])
        _wake_scheduler(victims.remaining.values())
        try:
            # First on disk, or after a crash these begin times would pass for their owners' own.
            learnt = memory.after(decision.postponements, decision.waits, snapshot.now)
            if learnt != memory:
                remember(settings["lock"], learnt)
            _postpone(postpone, until)
        finally:
            keep(_nodes_to_keep(decision, reservations.kept), reservations, snapshot.now, settings["interval"])

    def rest(self, seconds: float, stop: threading.Event) -> None:
        """Until the next cycle. A victim that is promoted meanwhile cannot wait for that."""
        end, pause = time.monotonic() + seconds, _PAUSE_SECONDS
        while self._victims and self._victims.may_be_promoted and time.monotonic() + pause < end:
            if stop.wait(pause):
                return
            began = time.monotonic()
            with contextlib.suppress(Trouble):  # if it lasts, the next cycle reports it
                _apply(self._victims.promote(staying_jobs()), self._dry_run)
            pause = max(_PAUSE_SECONDS, _PAUSE_FACTOR * (time.monotonic() - began))
        stop.wait(end - time.monotonic())

    def _say_new_remarks(self, remarks: Sequence[str]) -> None:
        for remark in remarks:
            if remark not in self._remarks:
                say(remark)
        self._remarks = set(remarks)

    def _departed(self, snapshot: Snapshot, policy: Policy) -> list[Update]:
        """Jobs that now have another QOS, or no GPUs. Their low priority does not show that it is ours."""
        ranked_before = self._ranked
        self._ranked = {job.id for job in snapshot.pending if job.qos == policy.qos and job.gpus}
        left = (job for job in snapshot.pending if job.id in ranked_before and job.id not in self._ranked)
        return [Update(job.id, job.user, SLURMS_OWN, "it has left") for job in left if 0 < job.priority <= OTHER]

    def _set_aside_if_stuck(self, decision: Decision, running: Sequence[Running], now: float, patience: float) -> None:
        """Set a job aside whose victim does not leave."""
        # Slurm may take the jobs of a shared GPU one at a time, so each that leaves earns the others more time.
        staying = {job.id for job in running if not job.leaving}
        has_lost_a_victim = {job for victim, job in self._chosen_at if victim not in staying}
        earlier = {pair: since for pair, since in self._chosen_at.items() if pair[1] not in has_lost_a_victim}
        pairs = [(victim.id, job.id) for victim, job in decision.victims.values()]
        self._chosen_at = {pair: earlier.get(pair, now) for pair in pairs}
        for (victim, job), since in self._chosen_at.items():
            if now - since > patience:
                self._set_aside[job] = now + _SET_ASIDE_SECONDS
                say(
                    f"warning: victim {victim} has not left for job {job} after {now - since:.0f} s. Job {job} gets no "
                    f"victim for {_SET_ASIDE_SECONDS} s; `scontrol show job {job}` may tell why it does not start."
                )


def _nodes_to_keep(decision: Decision, kept_already: frozenset[str]) -> frozenset[str]:
    """A job that starts between the reads of the queue and of the nodes seems to lack the room that it has taken."""
    new = decision.kept - kept_already
    if not new:
        return decision.kept
    needless = {node for job in started_jobs() & decision.waits.keys() for node in decision.waits[job].nodes}
    return decision.kept - (new & needless)


def _wake_scheduler(victims: Iterable[Running]) -> None:
    """Any update makes Slurm schedule. Nothing else does when a victim's PreemptExemptTime runs out."""
    for victim in victims:
        if victim.priority == VICTIM:
            send([Update(victim.id, victim.user, VICTIM, "")])
            return


def protect(qos: str) -> None:
    """Lift every running job, victims too, and read that back."""
    for __ in range(_ATTEMPTS):
        updates = list(protections(_priorities_only(qos).running, qos, {}))
        if not updates:
            return
        _apply(updates)
    raise Trouble(f"these running jobs do not take the priority {RUNNING}: {' '.join(one.job for one in updates)}")


def stand_down(settings: Mapping[str, Any]) -> None:
    """Undo what only a running balancer may keep up: postponements, and the reservation."""
    snapshot = _priorities_only(settings["qos"], recall(settings["lock"]))
    _resume([job for job in snapshot.pending if job.postponed_until])
    keep(frozenset(), read_reservations(), snapshot.now, settings["interval"])


def _status(settings: Mapping[str, Any]) -> str:
    reservations, memory = read_reservations(), recall(settings["lock"])
    # Users cannot read the memory. Without it, the nodes that are kept would seem to have room.
    reserved = reservations.others if memory.waits else reservations.others | reservations.kept
    text = status(Reader(_DETAILS_FOR_STATUS).read(settings["qos"], memory, reserved), _policy(settings))
    if reservations.kept:
        text += f"\nThe reservation {NAME} keeps {','.join(sorted(reservations.kept))} free for overdue jobs."
    return text


def release(qos: str) -> None:
    """Give Slurm's own priorities back. A job that is held has none of ours."""
    snapshot = _priorities_only(qos)
    jobs: list[Running | Pending] = [job for job in snapshot.running if job.qos == qos and job.priority >= VICTIM]
    for job in snapshot.pending:
        is_ranked = job.priority and job.qos == qos and job.gpus
        if is_ranked or job.priority >= VICTIM:
            jobs.append(job)
    _apply([Update(job.id, job.user, SLURMS_OWN, "protection is switched off") for job in jobs])


def _stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *__: stop.set())
    return stop


def _active_settings(stop: threading.Event) -> Iterator[Mapping[str, Any]]:
    """The settings, read anew for each cycle, until a signal comes or the feature is switched off."""
    while not stop.is_set():
        settings = load(GPU_SETTINGS)
        if not settings or not settings["active"]:
            return
        yield settings


def _serve(dry_run: bool, once: bool) -> None:
    stop = _stop_on_signals()
    balancer = Balancer(dry_run)
    last_used: Mapping[str, Any] = {}  # the settings of the last cycle
    last_error = ""
    for settings in _active_settings(stop):
        try:
            balancer.require_lock(settings["lock"])
            last_used = settings
            balancer.cycle(settings)
            last_error = ""
        except Trouble as error:  # slurmctld may be restarting; priorities outlast that
            if once:
                raise
            if str(error) != last_error:
                last_error = str(error)
                say(last_error)
        if once:
            return
        balancer.rest(settings["interval"], stop)
    if last_used and not dry_run:
        protect(last_used["qos"])
        stand_down(last_used)
    say("stopped" if stop.is_set() else "protected GPUs are switched off")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="slurm-policy-balancer",
        description=f"Protects each user's GPUs, by the settings in {GPU_SETTINGS}.",
    )
    parser.add_argument("--once", action="store_true", help="do one cycle and exit")
    parser.add_argument("--dry-run", action="store_true", help="say what would change, and change nothing")
    parser.add_argument("--qos", help="for release: a QOS other than the one in the settings")
    parser.add_argument(
        "command",
        nargs="?",
        choices=["status", "protect", "release"],
        help="status: who holds what, and who would go next. protect: lift all running jobs, victims too, "
        "and let all pending jobs start. "
        "release: give Slurm's own priorities back, for when preemption is off. Without one, it keeps running.",
    )
    return parser


def _await_lock(path: str) -> None:
    deadline = time.monotonic() + _LOCK_SECONDS
    while try_lock(path) is None:
        if time.monotonic() > deadline:
            raise Trouble("another copy is still active. Stop it.")
        time.sleep(0.1)


def _run_command(options: argparse.Namespace, settings: Mapping[str, Any]) -> None:
    if options.command == "status":
        say(_status(settings))
    elif options.command == "protect":
        if settings["active"]:  # the unit also runs this as the feature is switched off, beside `release`
            protect(settings["qos"])
            stand_down(settings)
    elif options.qos and options.qos != settings["qos"]:
        release(options.qos)
    elif settings["active"]:
        raise Trouble("that would expose every running job. Take slurm_policy_protected_gpus out of the inventory.")
    else:
        _await_lock(settings["lock"])
        release(settings["qos"])
        stand_down(settings)
        forget(settings["lock"])


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if options.command and (options.dry_run or options.once):
        parser.error(f"{options.command} takes neither --once nor --dry-run")
    try:
        settings = load(GPU_SETTINGS)
        if settings is None:
            raise Trouble(f"there is no {GPU_SETTINGS}. Declare slurm_policy_protected_gpus, and apply it.")
        if os.geteuid() and not (options.dry_run or options.command == "status"):
            raise Trouble("only root can set priorities. Try status, or --dry-run.")
        if options.command:
            _run_command(options, settings)
        else:
            _serve(options.dry_run, options.once)
    except (Trouble, OSError) as error:
        say(f"slurm-policy-balancer: {error}", sys.stderr)
        return 1
    return 0
