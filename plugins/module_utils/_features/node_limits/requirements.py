"""What an entry of node limits needs of the cluster."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.errors import Problem, suggestion
from ..._model.objects import PARTITION, Key
from ..._model.tres import tres_suggestion
from ..interface import Context
from .settings import NodeLimit


def unmet_requirements(entry: NodeLimit, context: Context) -> Iterator[Problem]:
    facts = context.view.facts
    for index, name in enumerate(entry.partitions):
        if message := _unfit_partition(name, context):
            yield Problem((*entry.path, "partitions", index), message)
    for tres in sorted(entry.tres.keys() - facts.tres):
        hint = tres_suggestion(tres, facts.tres) or " Add it to AccountingStorageTRES and restart slurmctld."
        yield Problem((*entry.path, "max_tres_per_user"), f"Slurm does not track the TRES {tres}.{hint}")
    if "limits" not in facts.words("AccountingStorageEnforce"):
        yield Problem(entry.path, "Slurm would not apply it. Add `limits` to AccountingStorageEnforce.")
    if "keeppartinfo" in facts.words("ReconfigFlags"):
        message = "under ReconfigFlags=KeepPartInfo, generated partitions would not follow slurm.conf. Take that out."
        yield Problem(entry.path, message)


def _unfit_partition(name: str, context: Context) -> str:
    in_file, running = context.conf.partitions, context.view.partitions
    if name not in in_file or name not in running:
        hint = suggestion(name, set(in_file) - {name}) or " Add it there, and reconfigure."
        return f"slurm.conf or slurmctld has no partition {name}.{hint}"
    declared = context.declared.present.get(Key(PARTITION, name), {})
    if int(declared.get("min_nodes", running[name].get("MinNodes")) or 0) > 1:
        return f"{name} has MinNodes above 1, so no job could run. Leave it out."
    taken = next((other for other in in_file if other.startswith(f"{name}@")), "")
    if taken or "@" in name:
        return f"generated partitions have an @, as has {taken or name}. Rename it."
    return ""
