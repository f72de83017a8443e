"""The lines of generated partitions. Each is marked, and stands right after its shared partition's line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._model.generated import GeneratedPartition, generated_qos
from .hook_lines import Edits
from .parsed import GENERATED, Conf
from .partition_line import edited
from .syntax import Line, word_for


def generated_line(conf: Conf, partition: GeneratedPartition, texts: Mapping[str, str]) -> str:
    """`texts` has the new lines of the site's partitions. Both get the same from PartitionName=DEFAULT."""
    first = {"PartitionName": partition.name, "Nodes": partition.node if partition.node in conf.nodes else ""}
    if partition.retired:
        return _rewritten(_retired_text(conf, partition, texts), first, {"State": "DRAIN"})
    shared = conf.partitions[partition.shared]
    shared = shared._replace(text=texts.get(partition.shared, shared.text))
    last = {"Default": "NO"} if "default" in shared.settings else {}
    last["QOS"] = generated_qos(partition.node)
    return _rewritten(shared.text, first, last)


def add_partition_edits(
    conf: Conf, texts: Mapping[str, str], wanted: Sequence[GeneratedPartition] | None, edits: Edits
) -> None:
    """`wanted` are all that there are to be. With None, those that there are stay, and follow `texts`."""
    if wanted is None:
        wanted = [partition for partition in conf.generated_partitions() if partition.shared in texts]
        old_lines = [conf.generated[partition.name] for partition in wanted]
    else:
        old_lines = list(conf.generated.values())
    for old in old_lines:
        edits[old.path, old.position] = ""
    for partition in wanted:
        anchor = conf.generated.get(partition.name) if partition.retired else conf.partitions.get(partition.shared)
        if anchor:
            place = anchor.path, anchor.position
            edits[place] = edits.get(place, anchor.text) + generated_line(conf, partition, texts)


def _rewritten(text: str, first: Mapping[str, str], last: Mapping[str, str]) -> str:
    """A marked line with the keys of `text`, in their own spelling, between `first` and `last`."""
    replaced = {key.lower() for key in (*first, *last)}
    kept = {
        pair.key: (text[pair.start : pair.start + len(pair.key)], pair.value)
        for pair in Line.of(text).pairs()
        if pair.key not in replaced
    }
    pairs = [*first.items(), *kept.values(), *last.items()]
    return " ".join(f"{key}={word_for(value)}" for key, value in pairs) + f"{GENERATED}\n"


def _retired_text(conf: Conf, partition: GeneratedPartition, texts: Mapping[str, str]) -> str:
    """It follows the shared partition's AllowQos and DenyQos, since a QOS that is gone there can stop slurmctld."""
    line, shared = conf.generated[partition.name], conf.partitions.get(partition.shared)
    if shared is None:
        return line.text
    lists = shared._replace(text=texts.get(partition.shared, shared.text)).values
    return edited(line.text, line.defaults, lists, only=("allow_qos", "deny_qos"))
