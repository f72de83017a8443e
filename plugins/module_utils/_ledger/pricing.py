"""What an entry amounts to. A job is priced from its accounting record, as Slurm charged it."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from .._model.cluster import RAW, WALL
from .._model.dates import stamp
from .._model.errors import BadValue
from .._model.generated import shared_name
from .._model.names import lower
from .._model.objects import ACCOUNT, ASSOCIATION, PARTITION, QOS, Key
from .._model.renaming import NewNames, renamed
from .._model.tres import amount, tres_suggestion
from .._model.values import clock
from .decay import Counted
from .entries import LIMIT, Entry
from .history import JobRun
from .job_choice import run_meant_by, runs_by_job
from .journal import Amounts, Posting
from .known import what_is_unknown
from .rules import UsageRules

# A TRES, its weight, and the unit that the weight is for, as in mem=0.25g.
_WEIGHT = re.compile(r"([^,=]+)=([0-9.]+(?:e[-+]?[0-9]+)?)([kmgtp]?)")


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
    for name, weight, unit in _WEIGHT.findall(weights.lower()):
        cost = tres.get(name, 0) * float(weight) / float(amount(name, f"1{unit}"))
        if name.partition("/")[0] in competing:
            largest = max(largest, cost)
        elif name != "billing":
            total += cost
    return largest + total


class Pricer:
    def __init__(self, rules: UsageRules, runs: Iterable[JobRun], budgets: Mapping[Key, Key], names: NewNames) -> None:
        """`budgets` is as Declared has it. `names` has the accounts that were renamed."""
        self._rules, self._budgets, self._names = rules, budgets, names
        self._associations = rules.live.by_id
        self._runs = runs_by_job(runs)

    def posting(self, entry: Entry) -> Posting:
        """Raises BadValue if the entry cannot be priced."""
        if entry.target:
            return _price_amounts(entry, entry.target, self._budgets.get(Key(ACCOUNT, entry.target.name)), self._rules)
        unknown = what_is_unknown(self._rules.facts)
        if unknown:
            raise BadValue(f"job {entry.job} cannot be priced: {unknown}. Upgrade the collection.")
        run = run_meant_by(entry, self._runs.get(entry.job, []))
        holder = self._associations.get(run.association) or self._heir_of(run)
        return _JobPrice(entry, run, holder, self._rules, Key(QOS, run.qos) in self._budgets).posting()

    def _heir_of(self, run: JobRun) -> Key:
        """Slurm has moved the usage of an association that is gone to its account. A rename may have moved it on."""
        account = renamed(Key(ACCOUNT, run.account), self._names)
        if account.name == run.account:
            return account
        successors = (Key(ASSOCIATION, account.name, run.user, partition) for partition in (lower(run.partition), ""))
        return next((key for key in successors if key in self._rules.live.objects), account)


def _price_amounts(entry: Entry, target: Key, allocation: Key | None, rules: UsageRules) -> Posting:
    """`allocation` is the QOS of the one that is in force for the target."""
    untracked = entry.tres_minutes.keys() - rules.facts.tres
    if untracked:
        name = min(untracked)
        raise BadValue(f"Slurm does not track the TRES {name}.{tres_suggestion(name, rules.facts.tres)}")
    amounts, arithmetic = {}, []
    if entry.raw_usage:
        amounts[RAW] = entry.sign * entry.raw_usage
        arithmetic.append(f"raw usage {entry.raw_usage:g}")
    for name, minutes in entry.tres_minutes.items():
        if minutes:
            amounts[name] = entry.sign * 60.0 * minutes
        arithmetic.append(f"{minutes} minutes of {name}, which do not move fairshare")
    lines = {target: amounts}
    if allocation and entry.tres_minutes:
        lines[allocation] = {name: amount for name, amount in amounts.items() if name != RAW}
        arithmetic[-1] += f", and count in allocation {allocation.name}"
    # These amounts do not decay until they are applied.
    price = rules.booking(lines)._replace(as_of=0)
    return Posting(entry.as_journalled(), price, tuple(arithmetic))


@dataclass(frozen=True)
class _JobPrice:
    """billing x seconds x UsageFactor x decay x share, for the association and for each QOS that Slurm charged."""

    entry: Entry
    run: JobRun
    holder: Key  # the job's association, or its account if the association is gone
    rules: UsageRules
    is_of_allocation: bool

    def posting(self) -> Posting:
        objects = self.rules.live.objects
        if self.holder not in objects or self._qos not in objects:
            raise BadValue(self._entry_to_write_instead())
        price = self.rules.booking({key: self._amounts(key) for key in self._charged})
        arithmetic = self._arithmetic(price.lines[self.holder].get(RAW, 0))
        entry, run_name = self.entry.as_journalled(), self.run.journal_name
        return Posting(entry, price, tuple(arithmetic), run_name, self._share, user=self._association.user)

    @property
    def _qos(self) -> Key:
        return Key(QOS, self.run.qos)

    @property
    def _association(self) -> Key:
        """That the job ran under, even if it is gone."""
        return self.holder if self.holder.user else Key(ASSOCIATION, self.run.account, self.run.user)

    @property
    def _charged(self) -> list[Key]:
        if self.entry.method == LIMIT:
            return [self.holder, self._qos] if self.is_of_allocation else [self.holder]
        partition = self.rules.live.running.get(Key(PARTITION, self.run.partition), {})
        if partition.get("qos", self.run.qos) == self.run.qos:
            return [self.holder, self._qos]
        return [self.holder, self._qos, Key(QOS, partition["qos"])]

    @property
    def _length(self) -> int:
        """A run of no length cost nothing, but a charge for it must."""
        length = self.run.end - self.run.start
        return length if self.entry.is_refund else max(length, 1)

    @property
    def _share(self) -> float:
        return self.entry.share or self.entry.seconds / max(self._length, 1)

    @property
    def _usage_factor(self) -> float:
        return float(self.rules.live.objects.get(self._qos, {}).get("usage_factor", 1))

    @cached_property
    def _billing(self) -> tuple[float, str]:
        """With how it came about.

        Accounting cuts off the fraction that fairshare counts. The weights give it back, if they are unchanged.
        """
        partition, all_weights = self.run.partition, self.rules.weights
        weights = all_weights.get(partition, all_weights.get(shared_name(partition), ""))
        recorded = self.run.tres.get("billing", 0)
        exact = billing(self.run.tres, weights, self.rules.facts.words("PriorityFlags"))
        if recorded <= exact + 1e-9 and exact < recorded + 1:
            return exact, (f"by the weights {weights}" if weights else "its CPUs")
        if not recorded and not weights:  # as 26.05 does with the components of a heterogeneous job
            return 0, "as recorded; Slurm billed nothing for this job"
        return recorded, f"as recorded; the weights of partition {partition} have changed since"

    @cached_property
    def _per_second(self) -> Amounts:
        rates = {RAW: self._billing[0], WALL: 1}
        if "limits" in self.rules.facts.words("AccountingStorageEnforce"):  # else Slurm counts no TRES
            rates.update({name: count for name, count in self.run.tres.items() if name != "energy"})
        return rates

    def _seconds(self, key: Key) -> Counted:
        """A limit knows neither decay nor resets."""
        if self.entry.method == LIMIT:
            return Counted(self._length, self._length)
        return self.rules.clock.counted(self.run.end - self._length, self.run.end, self.rules.last_manual_reset(key))

    def _amounts(self, key: Key) -> Amounts:
        counted = self._seconds(key)
        seconds = counted.decayed if self.rules.decays(key) else counted.whole
        seconds *= self.entry.sign * self._share * self._usage_factor
        return {name: seconds * rate for name, rate in self._per_second.items() if seconds and rate}

    def _arithmetic(self, raw_usage: float) -> Iterator[str]:
        run = self.run
        rate, how = self._billing
        decayed, whole = self._seconds(self.holder)
        when = f"{clock(run.end - run.start)} from {stamp(run.start)}"
        yield f"job {run.id} ran {when} as {self._association}, with {self._qos}"
        if not self.holder.user:
            yield f"that association is gone, and {self.holder} holds its usage"
        yield f"billing {rate:g} ({how})"
        if round(whole) < self._length:
            yield f"only {whole:.0f} s of it come after the last reset of usage"
        yield (
            f"{rate:g} x {whole:.0f} s x UsageFactor {self._usage_factor:g} x decay {decayed / (whole or 1):.6f} "
            f"x share {self._share:.6g} = {abs(raw_usage):.1f}"
        )

    def _entry_to_write_instead(self) -> str:
        """The message for a job whose account or QOS is gone."""
        entry, run, objects = self.entry, self.run, self.rules.live.objects
        reasons = []
        whom = {"user": self.holder.user, "account": self.holder.name, "partition": self.holder.partition}
        if self.holder not in objects:
            reasons.append(f"its account {run.account} no longer exists, and its usage has gone to the parent account")
            whom = {"account": "PARENT"}
        if self._qos not in objects:
            reasons.append(f"its QOS {run.qos} no longer exists, so the amount below assumes a UsageFactor of 1")
        direction = "refund" if entry.is_refund else "charge"
        cells = [
            f"id: {json.dumps(entry.id)}",
            *(f"{key}: {json.dumps(name)}" for key, name in whom.items() if name),
            f"{direction}: {_as_written(self._amounts(self.holder), entry.method)}",
            f"method: {entry.method}",
            f"reason: {json.dumps(entry.reason)}",
        ]
        return (
            f"job {entry.job} of {run.user} cannot be booked: {'; '.join(reasons)}. "
            f"Write this entry instead: {_yaml_map(cells)}"
        )


def _as_written(amounts: Amounts, method: str) -> str:
    """Amounts as the refund or the charge of an entry without a job."""
    if method != LIMIT:
        return _yaml_map([f"raw_usage: {abs(amounts.get(RAW, 0)):.1f}"])
    minutes = [f"{name}: {round(abs(amounts[name]) / 60)}" for name in sorted(amounts.keys() - {RAW, WALL})]
    return _yaml_map([f"tres_minutes: {_yaml_map(minutes)}"])


def _yaml_map(cells: Iterable[str]) -> str:
    return "{" + ", ".join(cells) + "}"
