"""What an entry amounts to. A job is priced from its accounting record, as Slurm charged it."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from .._model.cluster import RAW, WALL
from .._model.errors import BadValue, listed, suggestion
from .._model.generated import shared_name
from .._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS, Key
from .._model.tres import amount
from .._model.values import clock
from .entries import LIMIT, Entry, stamp
from .history import JobRun
from .journal import Amounts, Posting
from .known import what_is_unknown
from .rules import UsageRules


def billing(tres: Mapping[str, int], weights: str, flags: Collection[str]) -> float:
    """A job's billing under a partition's TRESBillingWeights. `flags` are the PriorityFlags, in lower case."""
    if not weights:
        return tres.get("cpu", 0)
    # Of these kinds of TRES, only the most costly one counts.
    competing: tuple[str, ...] = ()
    if "max_tres_gres" in flags:
        competing = ("cpu", "mem", "node")
    elif "max_tres" in flags:
        competing = ("cpu", "mem", "node", "gres")
    largest = total = 0.0
    for name, number, unit in re.findall(r"([^,=]+)=([0-9.]+(?:e[-+]?[0-9]+)?)([kmgtp]?)", weights.lower()):
        cost = tres.get(name, 0) * float(number) / float(amount(name, f"1{unit}"))
        if name.partition("/")[0] in competing:
            largest = max(largest, cost)
        elif name != "billing":
            total += cost
    return largest + total


def not_theirs(entry: Entry, user: str) -> str:
    return f"job {entry.job} is {user}'s, not {entry.user}'s. Check the job's id with `sacct -D -j {entry.job}`."


class Pricer:
    def __init__(self, rules: UsageRules, runs: Iterable[JobRun]) -> None:
        self._rules = rules
        self._associations = {number: key for key, number in rules.live.ids.items()}
        self._runs: defaultdict[str, list[JobRun]] = defaultdict(list)
        for run in runs:
            for name in dict.fromkeys((run.id, run.raw_id, re.split(r"[_+]", run.id)[0])):
                self._runs[name].append(run)

    def posting(self, entry: Entry) -> Posting:
        """Raises BadValue if the entry cannot be priced."""
        return self._for_job(entry, self._run(entry)) if entry.job else self._for_association(entry)

    def _for_association(self, entry: Entry) -> Posting:
        rules = self._rules
        for name in sorted(entry.tres_minutes.keys() - rules.facts.tres):
            raise BadValue(f"Slurm does not track the TRES {name}.{suggestion(name, rules.facts.tres)}")
        amounts = {RAW: entry.raw_usage, **{name: 60.0 * minutes for name, minutes in entry.tres_minutes.items()}}
        lines = (
            {entry.target: {name: entry.sign * value for name, value in amounts.items() if value}}
            if entry.target
            else {}
        )
        notes = [f"raw usage {entry.raw_usage:g}"] * bool(entry.raw_usage)
        notes += [
            f"{minutes} minutes of {name}, which do not move fairshare" for name, minutes in entry.tres_minutes.items()
        ]
        return Posting(entry.as_journalled(), rules.booking(lines)._replace(as_of=0), tuple(notes))

    def _run(self, entry: Entry) -> JobRun:
        unknown = what_is_unknown(self._rules.facts)
        if unknown:
            raise BadValue(f"job {entry.job} cannot be priced: {unknown}. Upgrade the collection.")
        runs = self._runs.get(entry.job, [])
        if not runs:
            raise BadValue(
                f"accounting has no job {entry.job} on this cluster. Check it with `sacct -D -j {entry.job}`."
            )
        users = listed(sorted({run.user for run in runs}))
        if entry.user:  # it also picks among jobs that have had the same id
            runs = [run for run in runs if run.user == entry.user]
            if not runs:
                raise BadValue(not_theirs(entry, users))
        job = f"job {entry.job} of {entry.user or users}"
        # One task of an array, and the first component of a heterogeneous job, has the id of the whole.
        chosen = [run for run in runs if run.id == entry.job or (run.raw_id == entry.job and entry.start)]
        chosen = chosen or [run for run in runs if run.raw_id == entry.job and not run.id.startswith(entry.job)]
        if not chosen or (not entry.start and len(chosen) < len(runs)):
            parts = listed(sorted({run.id for run in runs}))
            raise BadValue(f"{job} has the parts {parts}. Write an entry for each part that you mean.")
        starts = listed(stamp(run.start) if run.start else "one that has not started" for run in chosen)
        chosen = [run for run in chosen if entry.start in (0, run.start)]
        if len(chosen) != 1:
            raise BadValue(f"{job} has these runs: {starts}. Pick one with `start`.")
        if not chosen[0].end:
            raise BadValue(f"{job} has not ended. Add the entry once it has.")
        if not chosen[0].start or not chosen[0].tres:
            raise BadValue(f"{job} never ran, so it cost nothing. Remove the entry.")
        if not chosen[0].qos:
            raise BadValue(f"accounting has only a part of {job}, as in the seconds after it ends. Run again.")
        return chosen[0]

    def _for_job(self, entry: Entry, run: JobRun) -> Posting:
        rules, objects = self._rules, self._rules.live.objects
        # Slurm has moved the usage of an association that is gone to its account.
        association, qos = self._associations.get(run.association, Key(ACCOUNT, run.account)), Key(QOS, run.qos)
        # A run of no length cost nothing, but a charge for it must.
        start = min(run.start, run.end - 1) if entry.sign > 0 else run.start
        length = run.end - start
        share = entry.share or entry.seconds / max(length, 1)
        factor = float(objects.get(qos, {}).get("usage_factor", 1))
        rate, how = self._rate(run)
        enforced = "limits" in rules.facts.words("AccountingStorageEnforce")  # else Slurm counts no TRES
        rates = {
            RAW: rate,
            WALL: 1,
            **{name: count for name, count in run.tres.items() if enforced and name != "energy"},
        }

        shared = rules.live.running.get(Key(PARTITION, run.partition), {}).get("qos", run.qos)
        held = {
            key: rules.clock.counted(start, run.end, rules.last_manual_reset(key))
            for key in (association, qos, Key(QOS, shared))
        }
        if entry.method == LIMIT:
            held = {association: (length, length)}
        lines = {}
        for key, (decayed, whole) in held.items():
            counted = entry.sign * share * factor * (decayed if rules.decays(key) else whole)
            lines[key] = {name: counted * value for name, value in rates.items() if counted * value}
        if association not in objects or qos not in objects:
            raise BadValue(self._by_hand(entry, run, association, lines[association]))
        decayed, whole = held[association]
        whose = association if association.user else Key(ASSOCIATION, run.account, run.user)
        arithmetic = [
            f"job {run.id} ran {clock(run.end - run.start)} from {stamp(run.start)} as {whose}, with {qos}",
            *([] if association.user else [f"that association is gone, and {association} holds its usage"]),
            f"billing {rate:g} ({how})",
            *([f"only {whole:.0f} s of it come after the last reset of usage"] if round(whole) < length else []),
            f"{rate:g} x {whole:.0f} s x UsageFactor {factor:g} x decay {decayed / (whole or 1):.6f} "
            f"x share {share:.6g} = {abs(lines[association].get(RAW, 0)):.1f}",
        ]
        price = rules.booking(lines)
        return Posting(
            entry.as_journalled(), price, tuple(arithmetic), f"{run.raw_id}@{run.start}", share, user=whose.user
        )

    def _by_hand(self, entry: Entry, run: JobRun, association: Key, amounts: Amounts) -> str:
        """Why a job cannot be booked, and the entry to write in its place."""
        objects = self._rules.live.objects
        reasons = []
        whom = {"user": association.user, "account": association.name, "partition": association.partition}
        if association not in objects:
            reasons.append(f"its account {run.account} no longer exists, and its usage has gone to the parent account")
            whom = {"account": "PARENT"}
        if Key(QOS, run.qos) not in objects:
            reasons.append(f"its QOS {run.qos} no longer exists, so the amount below assumes a UsageFactor of 1")
        amount = f"raw_usage: {abs(amounts.get(RAW, 0)):.1f}"
        if entry.method == LIMIT:
            minutes = (f"{name}: {round(abs(amounts[name]) / 60)}" for name in sorted(amounts.keys() - {RAW, WALL}))
            amount = f"tres_minutes: {{{', '.join(minutes)}}}"
        cells = [
            f"id: {json.dumps(entry.id)}",
            *(f"{key}: {json.dumps(name)}" for key, name in whom.items() if name),
            f"{'refund' if entry.sign < 0 else 'charge'}: {{{amount}}}",
            f"method: {entry.method}",
            f"reason: {json.dumps(entry.reason)}",
        ]
        return (
            f"job {entry.job} of {run.user} cannot be booked: {'; '.join(reasons)}. "
            f"Write this entry instead: {{{', '.join(cells)}}}"
        )

    def _rate(self, run: JobRun) -> tuple[float, str]:
        """Accounting cuts off the fraction that fairshare counts. The weights give it back, if they are unchanged."""
        recorded = run.tres.get("billing", 0)
        weights = self._rules.weights.get(run.partition, self._rules.weights.get(shared_name(run.partition), ""))
        exact = billing(run.tres, weights, self._rules.facts.words("PriorityFlags"))
        if recorded <= exact + 1e-9 and exact < recorded + 1:
            return exact, f"by the weights {weights}" if weights else "its CPUs"
        if not recorded and not weights:  # as 26.05 does with the components of a heterogeneous job
            return 0, "as recorded; Slurm billed nothing for this job"
        return recorded, f"as recorded; the weights of partition {run.partition} have changed since"
