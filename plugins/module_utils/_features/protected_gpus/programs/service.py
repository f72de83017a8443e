"""slurm-policy-balancer: the loop around the decision, and its commands."""

from __future__ import annotations

import argparse
import os
import signal
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ...._programs.host import Trouble, load, say, try_lock
from .decide import Decision, Update, decide, protections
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
)
from .paths import GPU_SETTINGS
from .priorities import overtaken, send, set_begin
from .reservation import NAME, keep, read_reservations
from .snapshot import Reader
from .status import status

_SET_ASIDE_SECONDS = 300
_LOCK_SECONDS = 120
_ATTEMPTS = 3
_DETAILS_IN_A_CYCLE, _DETAILS_FOR_STATUS = 20, 1000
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


def _move_begin(jobs: Sequence[Pending], seconds: int, dry_run: bool = False) -> None:
    what = "postponed: beyond the allowance, and there is no room" if seconds else "no longer postponed"
    news = (job for job in jobs if not (seconds and job.postponed_until))
    for submission, user in dict.fromkeys((job.submission, job.user) for job in news):
        say(f"job {submission} of {user}: would be {what}" if dry_run else f"job {submission} of {user}: {what}")
    if not dry_run:
        _report(set_begin(jobs, seconds))


def _apply(updates: Sequence[Update], dry_run: bool = False) -> None:
    for update in updates:
        band = next((name for top, name in _BANDS.items() if update.priority <= top), "running")
        say(f"job {update.job} of {update.user}: {'would go ' * dry_run}to band {band}: {update.reason}")
    if not dry_run:
        _report(send(updates))


class Balancer:
    def __init__(self, dry_run: bool) -> None:
        self._dry_run = dry_run
        self._reader = Reader(_DETAILS_IN_A_CYCLE)
        self._since: dict[tuple[str, str], float] = {}  # a victim and the job that it is for: when it was chosen
        self._set_aside: dict[str, float] = {}  # until when
        self._ranked: set[str] = set()  # the pending jobs whose priority is ours
        self._remarks: set[str] = set()

    def cycle(self, settings: Mapping[str, Any]) -> None:
        now, policy, memory = time.monotonic(), _policy(settings), recall(settings["lock"])
        self._set_aside = {job: until for job, until in self._set_aside.items() if until > now}
        reservations = read_reservations()
        snapshot = self._reader.read(policy.qos, memory, reservations.others)
        decision = decide(snapshot._replace(set_aside=frozenset(self._set_aside)), policy)
        _apply([*self._departed(snapshot, policy), *decision.updates], self._dry_run)
        for remark in decision.remarks:
            if remark not in self._remarks:
                say(remark)
        self._remarks = set(decision.remarks)
        postpone, resume, until = decision.postponements
        _move_begin(resume, 0, self._dry_run)
        if self._dry_run:
            _move_begin(postpone, until, dry_run=True)
            return
        _apply(overtaken(self._ranked.intersection(update.job for update in decision.updates), policy.qos))
        self._watch_victims(decision, snapshot.running, now, settings["victim_seconds"])
        try:
            # First on disk, or after a crash these begin times would pass for their owners' own.
            learnt = memory.after(decision.postponements, decision.waits, snapshot.now)
            if learnt != memory:
                remember(settings["lock"], learnt)
            _move_begin(postpone, until)
        finally:
            keep(decision.kept, reservations, snapshot.now, settings["interval"])

    def _departed(self, snapshot: Snapshot, policy: Policy) -> list[Update]:
        """Jobs that now have another QOS, or no GPUs. Their low priority does not show that it is ours."""
        ranked, self._ranked = self._ranked, {job.id for job in snapshot.pending if job.qos == policy.qos and job.gpus}
        left = (job for job in snapshot.pending if job.id in ranked and job.id not in self._ranked)
        return [Update(job.id, job.user, SLURMS_OWN, "it has left") for job in left if 0 < job.priority <= OTHER]

    def _watch_victims(self, decision: Decision, running: Sequence[Running], now: float, patience: float) -> None:
        pairs = {(victim.id, job.id): victim for victim, job in decision.victims.values()}
        # Slurm may take the jobs of a shared GPU one at a time, so each that leaves earns the others more time.
        started = {job.id for job in running if not job.leaving}
        advanced = {job for victim, job in self._since if victim not in started}
        self._since = {pair: now if pair[1] in advanced else self._since.get(pair, now) for pair in pairs}
        for (victim, job), since in self._since.items():
            if now - since > patience:
                self._set_aside[job] = now + _SET_ASIDE_SECONDS
                say(
                    f"warning: victim {victim} has not left for job {job} after {now - since:.0f} s. Job {job} gets no "
                    f"victim for {_SET_ASIDE_SECONDS} s; `scontrol show job {job}` may tell why it does not start."
                )
        # Any update makes Slurm schedule. Nothing else does when a victim's PreemptExemptTime runs out.
        send([Update(job.id, job.user, VICTIM, "") for job in pairs.values() if job.priority == VICTIM][:1])


def protect(qos: str) -> None:
    """Lift every running job, victims too, and read that back."""
    for __ in range(_ATTEMPTS):
        updates = list(protections(Reader(0).read(qos, Memory()).running, qos, {}))
        if not updates:
            return
        _apply(updates)
    raise Trouble(f"these running jobs do not take the priority {RUNNING}: {' '.join(one.job for one in updates)}")


def stand_down(settings: Mapping[str, Any]) -> None:
    """Undo what only a running balancer may keep up: postponements, and the reservation."""
    snapshot = Reader(0).read(settings["qos"], recall(settings["lock"]))
    _move_begin([job for job in snapshot.pending if job.postponed_until], 0)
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
    snapshot = Reader(0).read(qos, Memory())
    jobs = [(job.id, job.user) for job in snapshot.running if job.qos == qos and job.priority >= VICTIM]
    jobs += [
        (job.id, job.user)
        for job in snapshot.pending
        if job.priority >= VICTIM or (job.priority and job.qos == qos and job.gpus)
    ]
    _apply([Update(job, user, SLURMS_OWN, "protection is switched off") for job, user in jobs])


def _serve(dry_run: bool, once: bool) -> None:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *__: stop.set())
    balancer, lock, said = Balancer(dry_run), None, ""
    used: Mapping[str, Any] = {}
    while not stop.is_set() and (settings := load(GPU_SETTINGS)) and settings["active"]:
        try:
            lock = lock if dry_run else lock or try_lock(settings["lock"])
            if lock is None and not dry_run:
                raise Trouble("another copy is active, so this one stands by")
            used = settings
            balancer.cycle(settings)
            said = ""
        except Trouble as error:  # slurmctld may be restarting; priorities outlast that
            if once:
                raise
            if str(error) != said:
                say(said := str(error))
        if once:
            return
        stop.wait(settings["interval"])
    if used and not dry_run:
        protect(used["qos"])
        stand_down(used)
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


def _command(options: argparse.Namespace, settings: Mapping[str, Any]) -> None:
    if options.command == "status":
        say(_status(settings))
    elif options.command == "protect":
        if settings["active"]:  # the unit also runs this as the feature is switched off, beside `release`
            protect(settings["qos"])
            stand_down(settings)
    elif (options.qos or settings["qos"]) != settings["qos"]:
        release(options.qos)
    elif settings["active"]:
        raise Trouble("that would expose every running job. Take slurm_policy_protected_gpus out of the inventory.")
    else:
        deadline = time.monotonic() + _LOCK_SECONDS
        while try_lock(settings["lock"]) is None:
            if time.monotonic() > deadline:
                raise Trouble("another copy is still active. Stop it.")
            time.sleep(0.1)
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
            _command(options, settings)
        else:
            _serve(options.dry_run, options.once)
    except (Trouble, OSError) as error:
        say(f"slurm-policy-balancer: {error}", sys.stderr)
        return 1
    return 0
