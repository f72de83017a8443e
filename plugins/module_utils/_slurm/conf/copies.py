"""Keeping another host's own copy of slurm.conf equal to the controller's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..._model.cluster import Facts
from ..._model.generated import GeneratedPartition
from ..._model.releases import Version
from ..._model.serial import serializable
from .edit import ConfEdit
from .parsed import Conf
from .partition_line import PartitionLine, edited


@serializable
@dataclass(frozen=True)
class ConfModel:
    """The controller's slurm.conf after a run, as far as the collection manages it."""

    path: str
    cluster: str
    version: Version
    identity: Sequence[str]
    digest: str
    partitions: Mapping[str, PartitionLine]
    hooks: Mapping[str, bool]
    generated: Sequence[GeneratedPartition] | None
    reconfigures: bool  # in this run

    @classmethod
    def of(cls, edit: ConfEdit, managed: Iterable[str], facts: Facts, reconfigures: bool) -> ConfModel:
        conf = edit.conf
        old = {name: conf.partitions[name] for name in managed if name in conf.partitions}
        return cls(
            path=conf.path,
            cluster=facts.cluster,
            version=facts.version,
            identity=conf.source.identity,
            digest=edit.digest,
            partitions={name: line._replace(text=edit.texts.get(name, line.text)) for name, line in old.items()},
            hooks=edit.hooks,
            generated=edit.generated,
            reconfigures=reconfigures,
        )

    def edit_of(self, copy: Conf) -> ConfEdit:
        texts = {
            name: _followed(copy.partitions[name], line)
            for name, line in self.partitions.items()
            if name in copy.partitions
        }
        return ConfEdit(copy, texts, self.hooks, self.generated)


def _followed(own: PartitionLine, model: PartitionLine) -> str:
    """The controller's very line, unless this copy's differs from it in more than the managed keys."""
    is_alike = edited(model.text, {}, {}) == edited(own.text, {}, {})
    if is_alike and own._replace(text=model.text).values == model.values:
        return model.text
    return edited(own.text, own.defaults, model.values)
