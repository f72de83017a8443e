"""Refund entries, for review, for the runs that a failure of the cluster hit."""

from __future__ import annotations

import time
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any

from ..._model.errors import BadValue, InvalidPolicy, Problem
from ..._model.settings import Settings
from ..._run.cluster import Cluster
from ..._slurm.history import read_runs
from ..entries import moment, stamp

_USUAL_DAYS = 7
_FAILURES = ("NODE_FAIL", "BOOT_FAIL")


def propose(settings: Settings, options: Mapping[str, Any]) -> dict[str, Any]:
    now, nodes = int(time.time()), options.get("propose_nodes")
    times = {"propose_since": now - _USUAL_DAYS * 86400, "propose_until": now}
    for name in times:
        try:
            times[name] = moment(options[name]) if options.get(name) else times[name]
        except BadValue as error:
            raise InvalidPolicy([Problem((name,), str(error))]) from None
    since, until = times.values()
    if nodes and not options.get("propose_since"):
        raise InvalidPolicy([Problem(("propose_since",), "this is not set. Say from when on the nodes were faulty.")])
    if since >= until:
        raise InvalidPolicy([Problem(("propose_since",), f"this is not before {stamp(until)}. Give an earlier time.")])

    cluster = Cluster(settings)
    with cluster.locked(write=False):
        journal = cluster.books.load(write=False)
    refunded = {posting.run for posting in journal.postings() if posting.applied and posting.entry["sign"] < 0}
    which = f"--nodelist={nodes}" if nodes else f"--state={','.join(_FAILURES)}"
    runs = read_runs(cluster.runner, f"--starttime={stamp(since)}", f"--endtime={stamp(until)}", which)
    hit = [
        run
        for run in runs
        if run.tres and run.start <= until and run.end >= since and (nodes or run.state in _FAILURES)
    ]
    entries = [
        {
            "id": f"refund-{run.id}-{datetime.fromtimestamp(run.start, timezone.utc):%Y%m%dT%H%M%SZ}",
            "job": run.id,
            "user": run.user,
            "start": datetime.fromtimestamp(run.start).astimezone().isoformat(),
            "refund": "all",
            "reason": f"ran on {nodes}" if nodes else f"ended in {run.state}",
        }
        for run in sorted(hit, key=lambda run: (run.start, run.id))
        if 0 < run.start < run.end and f"{run.raw_id}@{run.start}" not in refunded
    ]
    return {"proposals": entries, "unfinished": sorted(run.id for run in runs if nodes and run.start and not run.end)}
