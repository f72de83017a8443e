"""The ledger's part of a run."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..._model.cluster import RAW, WALL
from ..._model.declared import Declared
from ..._model.errors import Problem, suggestion
from ..._model.objects import ACCOUNT, QOS, Key, State
from ..._model.tree import children_of
from ..._plan.guards import RESTART, Refusal
from ..._run.cluster import Cluster, Reading
from ..._slurm.controller import read_facts
from ..._slurm.history import read_clock, read_renames, restart_warnings, runs_of
from ..._slurm.queue import read_shares
from ..audit import followed, unmatched_since, with_losses
from ..entries import LIMIT, USAGE, parse_ledger
from ..journal import ASSOC_USAGE, BOOKS, Amounts, Journal
from ..known import what_is_unknown
from ..limits import add_to_limits
from ..plan import LOST, PENDING, REVERSING, Item, needs_price, plan_ledger, with_limits_booked
from ..pricing import Market, Pricer
from ..transfers import Moved, moved
from .restart import Pause

# A refund of all that is there may exceed it by rounding: sshare cuts off fractions, and old ticks are not known.
_TOLERANCE = 0.01
_UNKNOWN_SLURM = "unknown_slurm"  # a guard


class LedgerRun:
    """Plans when it is made. What is wrong goes to `declared.problems`, and limits to `declared.present`."""

    def __init__(
        self,
        cluster: Cluster,
        reading: Reading,
        declared: Declared,
        given: Mapping[str, Any],
        methods: Sequence[str],
        write: bool,
    ) -> None:
        self._cluster, self._live, self._owner = cluster, reading.live, cluster.settings.owner
        self._now = int(time.time())
        self._stored = cluster.books.load(write)
        ledger = parse_ledger(given, cluster.facts.keep_user_case, self._now)
        self.warnings = ledger.warnings
        self._resets = ledger.resets
        self._weights = {name: settings.get("TRESBillingWeights", "") for name, settings in reading.partitions.items()}
        self._unknown = what_is_unknown(cluster.facts)
        self.journal = self._audited(declared, USAGE in methods).closed_before(self._owner, ledger.closed_before)
        postings = self.journal.owners.get(self._owner, {})
        unpriced = [
            one for one in ledger.entries.values() if one.method in methods and needs_price(one, postings.get(one.id))
        ]
        self._estimates: dict[str, Moved] = {}  # by book
        runs = runs_of(cluster.runner, {entry.job for entry in unpriced if entry.job})
        pricer = Pricer(self._market, runs) if unpriced else None
        self.plan = plan_ledger(ledger, self.journal, self._owner, pricer, methods)
        declared.problems += self.plan.problems
        add_to_limits(declared, self.plan.items, reading.live.objects)
        self._usage = self.plan.open(USAGE)
        self.report: dict[str, Any] = {"entries": [], "usage": [], "restarts": False}

    def _audited(self, declared: Declared, with_usage: bool) -> Journal:
        since = unmatched_since(self._stored, self._live.ids)
        renames = [] if since is None else read_renames(self._cluster.runner, since)
        journal = followed(self._stored, self._live.ids, renames, declared.present)
        if not (with_usage and journal.moves() and self._cluster.facts.counts_usage) or self._unknown:
            return journal
        own_usage = _Estimate(self._shares, self._live.objects, ())
        # slurmctld may not have heard of a new association yet.
        return with_losses(journal, self._market, lambda key: own_usage(key) if key in self._shares else None)

    @cached_property
    def _shares(self) -> Mapping[Key, Amounts]:
        return read_shares(self._cluster.runner)

    @cached_property
    def _market(self) -> Market:
        facts = read_facts(self._cluster.runner)  # a run that held the lock before may have restarted slurmctld
        return Market(facts, self._live, read_clock(facts), self._resets, self._weights, self._now)

    @property
    def reversals(self) -> list[str]:
        return [f"ledger entry {item.id}" for item in self.plan.items if item.status == REVERSING]

    def summary(self) -> Iterator[str]:
        for status, verb in ((PENDING, "apply"), (REVERSING, "reverse")):
            count = sum(item.status == status for item in self.plan.items)
            yield from [f"{count} ledger {'entry' if count == 1 else 'entries'} to {verb}"] if count else ()

    def missing_targets(self, objects: State) -> Iterator[Problem]:
        for item in self._usage:
            for key in item.posting.price.lines if item.status == PENDING else ():
                if key.kind != QOS and key not in objects:
                    names = [str(other) for other in objects if other.kind == key.kind]
                    hint = suggestion(str(key), names) or " Declare it, or remove the entry."
                    yield Problem(item.path, f"{item.id}: there is no {key} to hold this usage.{hint}")

    def preview(self) -> None:
        """Fill the report and the warnings, and find out whether slurmctld has to pause."""
        self.report["entries"] = [_described(item) for item in self.plan.items]
        for item in self.plan.open(LIMIT)[:1]:
            decays = " The limit stays as usage decays." if self._market.clock.half_life else ""
            self.warnings.append(
                Problem(item.path, f"method limit changes GrpTRESMins, and does not move fairshare.{decays}")
            )
        for item in self.plan.items:
            if item.status == LOST:
                self.warnings.append(Problem(item.path, _lost(item, self._cluster.settings.prefix)))
        if not self._usage or self._unknown:
            return
        shares = self._shares
        self._estimates = results = {
            book: moved(self._usage, book, self._market, _Estimate(shares, self._live.objects, self._usage))
            for book in BOOKS
        }
        self._account_for(results[ASSOC_USAGE], shares)
        self.report["restarts"] = any(lines for result in results.values() for lines in result.asked.values())
        if self.report["restarts"]:
            if self._cluster.settings.allow_restart:
                Pause(self._cluster, self._market, self.report).check()
            self.warnings += [Problem((), text) for text in restart_warnings(self._cluster.runner, self._cluster.facts)]

    def _account_for(self, result: Moved, shares: Mapping[Key, Amounts]) -> None:
        by_id = {item.id: item for item in self._usage}
        changes: dict[Key, float] = {}
        for name, lines in result.asked.items():
            item = by_id[name]
            if not lines:
                why = "its usage has been reset or lost since, or its account is gone, or it cost nothing"
                self.warnings.append(Problem(item.path, f"Ledger entry {name} changes no association's usage: {why}."))
            for key, amounts in lines.items():
                short = result.short.get(name, {}).get(key, {})
                changes[key] = changes.get(key, 0) + amounts.get(RAW, 0) + short.get(RAW, 0)
                # Of a job, the raw usage says it all.
                judged = [RAW] if item.posting.run else [what for what in amounts if what != WALL]
                for what in judged:
                    unit = 1 if what == RAW else 60  # as coarse as sshare shows it
                    if short.get(what, 0) > unit + _TOLERANCE * abs(amounts.get(what, 0)):
                        self.warnings.append(
                            Problem(item.path, _too_much(name, key, what, -amounts[what], short[what]))
                        )
        before = {key: shares.get(key, {}).get(RAW, 0) for key in sorted(changes)}
        self.report["usage"] = [
            {**key.describe(), "before": round(raw), "after": max(round(raw + changes[key]), 0)}
            for key, raw in before.items()
        ]

    def refusals(self, prefix: str) -> Iterator[Refusal]:
        if self._usage and self._unknown:
            yield Refusal(
                _UNKNOWN_SLURM,
                f"The ledger would edit slurmctld's usage files, but {self._unknown}. Upgrade the collection, or use "
                "method limit. `--tags policy` applies the policy alone.",
            )
        if self.report["restarts"] and not self._cluster.settings.allow_restart:
            yield Refusal(
                RESTART,
                f"The ledger changes usage, for which slurmctld must be stopped and started. Set {prefix}allow_restart "
                "to true, or use method limit.",
            )

    def diff(self) -> Iterator[dict[str, str]]:
        for item in self._usage:
            text = "".join(
                f"{line}\n" for line in (f"reason: {item.posting.entry['reason']}", *item.posting.arithmetic)
            )
            before, after = ("", text) if item.status == PENDING else (text, "")
            name = f"ledger entry {item.id}"
            yield {"before_header": name, "after_header": f"{name} ({item.status})", "before": before, "after": after}
        for row in self.report["usage"]:
            name = str(Key.described(row))
            before, after = (f"raw usage: {row[side]}\n" for side in ("before", "after"))
            yield {"before_header": name, "after_header": name, "before": before, "after": after}

    def before_policy(self) -> None:
        """Journal the limits, and the prices as they are before the policy changes what they depend on."""
        journal = with_limits_booked(self.plan, self.journal, self._owner, self._now)
        journal = self.plan.priced(journal, self._owner, USAGE) if self._usage else journal
        if journal != self._stored:
            self._cluster.books.save(journal)
        self._mark_done(LIMIT)

    def apply(self) -> None:
        journal = self.plan.priced(self.journal, self._owner, USAGE)
        if self.report["restarts"]:
            Pause(self._cluster, self._market, self.report).apply(journal, self._usage)
        elif self._estimates:
            # No usage moves. These intents have no staged files, so loading settles them as done.
            intents = {book: result.transfers for book, result in self._estimates.items()}
            self._cluster.books.save(replace(journal, intent_owner=self._owner, intents=intents))
            self._cluster.books.load(write=True)
        elif journal != self._stored:
            self._cluster.books.save(journal)
        self._mark_done(USAGE)

    def _mark_done(self, method: str) -> None:
        done = {PENDING: "newly_applied", REVERSING: "reversed"}
        for row in self.report["entries"]:
            if row["method"] == method:
                row["status"] = done.get(row["status"], row["status"])


class _Estimate:
    """Each association's own usage, as far as sshare shows it. Of a QOS, only whether it exists."""

    def __init__(self, shares: Mapping[Key, Amounts], objects: State, items: Sequence[Item]) -> None:
        self._shares, self._objects, self._children = shares, objects, children_of(objects)
        self._coming = {key for item in items if item.status == PENDING for key in item.posting.price.lines}

    def __call__(self, key: Key) -> Amounts | None:
        if key not in self._objects and (key.kind == QOS or key not in self._coming):
            return None
        below = [self._shares.get(child, {}) for child in self._children[key]] if key.kind == ACCOUNT else []
        return {
            name: max(value - sum(one.get(name, 0) for one in below), 0)
            for name, value in self._shares.get(key, {}).items()
        }


def _too_much(name: str, key: Key, what: str, asked: float, short: float) -> str:
    unit, label = (1, RAW) if what == RAW else (60, f"minutes of {what}")
    own = " of its own, apart from that of its users" if key.kind == ACCOUNT else ""
    return (
        f"Ledger entry {name} takes {asked / unit:.0f} {label} from {key}, which has only "
        f"{(asked - short) / unit:.0f}{own}. Usage stops at 0."
    )


def _lost(item: Item, prefix: str) -> str:
    return (
        f"Ledger entry {item.id} is lost: it was applied, but {item.posting.whose} no longer holds it, as after a "
        "restore of the database or a reset by hand. To apply it again, give it a new id. To let it go, remove it, or "
        f"declare the reset in {prefix}ledger_resets."
    )


def _described(item: Item) -> dict[str, Any]:
    entry, whose = item.posting.entry, item.posting.whose
    return {
        "id": item.id,
        "status": item.status,
        "method": item.method,
        "kind": "refund" if entry["sign"] < 0 else "charge",
        "for": f"job {entry['job']}" if "job" in entry else str(whose),
        "user": whose.user,
        "account": whose.name,
        "reason": entry["reason"],
        "arithmetic": list(item.posting.arithmetic),
    }
