"""Keeping another host's own copy of slurm.conf equal to the controller's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..._kinds.registry import FIELDS
from ..._model.cluster import Facts
from ..._model.generated import GeneratedPartition
from ..._model.objects import PARTITION
from ..._model.releases import Version
from ..._model.serial import serializable
from .edit import ConfEdit
from .lists import found_key
from .parsed import LIST_KEYS, Conf
from .partition_line import PartitionLine, edited
from .syntax import without_keys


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
    fields: Mapping[str, Sequence[str]]  # of each of those partitions
    lists: Mapping[str, str]  # as in a ConfEdit
    hooks: Mapping[str, bool]
    generated: Sequence[GeneratedPartition] | None
    reconfigures: bool  # in this run

    @classmethod
    def of(cls, edit: ConfEdit, managed: Mapping[str, Sequence[str]], facts: Facts, reconfigures: bool) -> ConfModel:
        """`managed` has the fields of partitions, and under their own keys the lists."""
        conf = edit.conf
        old = {name: conf.partitions[name] for name in managed if name in conf.partitions}
        return cls(
            path=conf.path,
            cluster=facts.cluster,
            version=facts.version,
            identity=conf.source.identity,
            digest=edit.digest,
            partitions={name: line._replace(text=edit.texts.get(name, line.text)) for name, line in old.items()},
            fields={name: managed[name] for name in old},
            lists={key: edit.lists.get(key, conf.list_value(key)) for key in LIST_KEYS if found_key(key) in managed},
            hooks=edit.hooks,
            generated=edit.generated,
            reconfigures=reconfigures,
        )

    def edit_of(self, copy: Conf) -> ConfEdit:
        texts = {
            name: _followed(copy.partitions[name], line, self.fields[name])
            for name, line in self.partitions.items()
            if name in copy.partitions
        }
        return ConfEdit(copy, texts, self.hooks, self.generated, self.lists)


def _followed(own: PartitionLine, model: PartitionLine, fields: Sequence[str]) -> str:
    """The controller's very line, unless this copy's differs from it in more than the managed keys."""
    keys = [FIELDS[PARTITION][name].key for name in fields]
    is_alike = without_keys(model.text, keys) == without_keys(own.text, keys)
    if is_alike and own._replace(text=model.text).values == model.values:
        return model.text
    return edited(own.text, own.defaults, model.values, only=fields)
