"""The mode propose of the module usage_ledger. It changes nothing."""

from __future__ import annotations

from typing import Any

from ..._host.cluster import Cluster
from ..._model.dates import stamp
from ..proposals import FAILED_STATES, ProposalOptions, proposed_entries
from .history import read_runs
from .journal_files import JournalFiles


def propose(cluster: Cluster, options: ProposalOptions) -> dict[str, Any]:
    """The module's result."""
    with cluster.locked(write=False):
        journal = JournalFiles(cluster.store, cluster.facts.config["statesavelocation"]).load()
    which = f"--nodelist={options.nodes}" if options.nodes else f"--state={','.join(FAILED_STATES)}"
    runs = read_runs(cluster.runner, f"--starttime={stamp(options.since)}", f"--endtime={stamp(options.until)}", which)
    unfinished = []
    if options.nodes:
        unfinished = sorted(run.id for run in runs if run.start and not run.end)
    return {"proposals": proposed_entries(runs, journal, options), "unfinished": unfinished}
