"""The module history."""

from __future__ import annotations

from typing import Any

from .._history.story import Subject, events_of, names_in, parts_of
from .._history.transactions import understood
from .._host.history_log import HistoryLog
from .._model.errors import PolicyError, listed, suggestion
from .._model.settings import Settings
from .._plan.on_demand import widened
from .._slurm.transactions import read_numbers, read_transactions
from .reading import connect, live_view
from .recorder import settled


def history(settings: Settings, name: str) -> dict[str, Any]:
    cluster, subject = connect(settings), Subject.of(name)
    log = HistoryLog(cluster.store)
    with cluster.locked(write=False):
        view = widened(live_view(cluster))
        runs, damaged = log.runs()
        unfinished = log.open_run()
        if unfinished and all(run.id != unfinished.id for run in runs):
            runs.append(settled(unfinished, view))
        rows = read_transactions(cluster.runner, cluster.facts.cluster)
        transactions = list(understood(rows, read_numbers(cluster.runner, view.live)))
    events = events_of(subject, runs, transactions)
    if not events and not subject.is_among(view.live.objects):
        known = {*names_in(runs, transactions), *(part for key in view.live.objects for part in parts_of(key))}
        hint = suggestion(subject.name, [key.name for key in known], most=3) or " Check the spelling."
        raise PolicyError(
            f"Neither Slurm nor its history has a QOS, account, user, partition or other object {name}.{hint}"
        )
    warnings = [f"{log.path} is damaged in line {listed(damaged)}. What stood there is left out."] if damaged else []
    return {"cluster": cluster.facts.cluster, "events": events, "warnings": warnings}
