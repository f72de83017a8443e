"""The live policy, as an inventory would declare it."""

from __future__ import annotations

from typing import Any

from .._inventory.export import as_policy, newer_values
from .._kinds.partition import visible
from .._model.errors import listed
from .._model.objects import PARTITION
from .._model.releases import NEWER_THAN_KNOWN, NEWEST_KNOWN, release
from .._model.settings import Settings
from .._model.view import CONF_FILES
from .._plan.exported import exported
from .._plan.on_demand import widened
from .._slurm.conf.parsed import Conf
from .reading import connect, live_view


def describe(settings: Settings) -> dict[str, Any]:
    cluster = connect(settings)
    with cluster.locked(write=False):
        view = widened(live_view(cluster))
        record, live, conf = view.record, view.live, Conf.of(view.ask(CONF_FILES))
    unexpressed = list(live.unexpressed)
    in_file = {key: visible(values) for key, values in live.objects.items() if key.kind == PARTITION}
    differing = sorted(
        key.name
        for key in {*in_file, *live.running}
        if key.kind == PARTITION and in_file.get(key) != live.running.get(key) and key.name not in conf.generated
    )
    if differing:
        unexpressed.append(
            f"Partitions on which slurmctld differs from slurm.conf, which is exported: {listed(differing)}."
        )
    if NEWER_THAN_KNOWN.holds_on(cluster.facts.version):
        unexpressed.append(
            f"Any field that Slurm {release(cluster.facts.version)} has and {release(NEWEST_KNOWN)} lacks, "
            "since this collection knows no newer release."
        )
    state, held = exported(live.objects, record.settled(live.objects), settings)
    return {
        "cluster": cluster.facts.cluster,
        "slurm_version": release(cluster.facts.version),
        **as_policy(state, held, whole=live.objects),
        "newer_values": newer_values(state),
        "unexpressed": unexpressed,
        "owners": sorted(record.owners),
    }
