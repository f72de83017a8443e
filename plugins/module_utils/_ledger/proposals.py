"""Refund entries, for review, for the runs that a failure of the cluster hit."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from .._model.dates import moment, stamp
from .._model.errors import BadValue, InvalidPolicy, Problem
from .entries import DAY
from .history import JobRun
from .journal import Journal

FAILED_STATES = ("NODE_FAIL", "BOOT_FAIL")
_USUAL_DAYS = 7


@dataclass(frozen=True)
class ProposalOptions:
    since: int
    until: int
    nodes: str  # every run on these was hit. Without them, the runs that ended in one of FAILED_STATES were.

    def covers(self, run: JobRun) -> bool:
        has_run = bool(run.tres) and 0 < run.start < run.end
        overlaps = run.start <= self.until and run.end >= self.since
        return has_run and overlaps and (bool(self.nodes) or run.state in FAILED_STATES)


def parse_proposal_options(options: Mapping[str, Any], now: int) -> ProposalOptions:
    """`options` are those of the module usage_ledger."""
    since = _time(options, "propose_since", default=now - _USUAL_DAYS * DAY)
    until = _time(options, "propose_until", default=now)
    nodes = options.get("propose_nodes") or ""
    if nodes and not options.get("propose_since"):
        raise InvalidPolicy([Problem(("propose_since",), "this is not set. Say from when on the nodes were faulty.")])
    if since >= until:
        raise InvalidPolicy([Problem(("propose_since",), f"this is not before {stamp(until)}. Give an earlier time.")])
    return ProposalOptions(since, until, nodes)


def _time(options: Mapping[str, Any], name: str, default: int) -> int:
    if not options.get(name):
        return default
    try:
        return moment(options[name])
    except BadValue as error:
        raise InvalidPolicy([Problem((name,), str(error))]) from None


def proposed_entries(runs: Iterable[JobRun], journal: Journal, options: ProposalOptions) -> list[dict[str, str]]:
    """As they are written in a ledger file. A run that has had any refund is left out."""
    refunded = {posting.run for posting in journal.postings() if posting.applied and posting.entry.is_refund}
    hit = [run for run in runs if options.covers(run) and run.journal_name not in refunded]
    hit.sort(key=lambda run: (run.start, run.id))
    return [_refund(run, options.nodes) for run in hit]


def _refund(run: JobRun, nodes: str) -> dict[str, str]:
    return {
        "id": f"refund-{run.id}-{datetime.fromtimestamp(run.start, timezone.utc):%Y%m%dT%H%M%SZ}",
        "job": run.id,
        "user": run.user,
        "start": datetime.fromtimestamp(run.start).astimezone().isoformat(),
        "refund": "all",
        "reason": f"ran on {nodes}" if nodes else f"ended in {run.state}",
    }
