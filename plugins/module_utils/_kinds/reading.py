"""What the kinds share for reading Slurm."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Protocol

from .._model.cluster import Facts
from .._model.fields import Field
from .._model.values import ValueType

Row = Mapping[str, str]  # column: its text


@dataclass(frozen=True)
class Query:
    """One `sacctmgr show`."""

    words: tuple[str, ...]  # the entity, and its conditions
    columns: tuple[str, ...]  # if a field is free text, the first must tell the rows apart
    fields: tuple[Field, ...] = ()  # a further column for each

    @cached_property
    def field_by_column(self) -> dict[str, Field]:
        return {field.column or field.key: field for field in self.fields}

    def values_in(self, row: Row) -> dict[str, str]:
        """The canonical values of the fields, without the empty ones."""
        values = {}
        for column, field in self.field_by_column.items():
            text = row[column]
            if text and (value := canonical(field.type, text)):
                values[field.name] = value
        return values


class Database(Protocol):
    """Slurm's daemons, as the kinds see them."""

    @property
    def facts(self) -> Facts: ...

    def rows(self, query: Query) -> Sequence[Row]:
        """A query runs only once, however many kinds ask for it."""

    def output(self, *words: str) -> str:
        """What sacctmgr prints, for what is no table."""

    def shown(self, entity: str) -> str:
        """What `scontrol show` prints, with a line for each object."""


@cache
def canonical(value_type: ValueType, text: str) -> str:
    return value_type.read(text)


def supported(fields: Iterable[Field], facts: Facts) -> tuple[Field, ...]:
    """The fields that the cluster's release has."""
    return tuple(field for field in fields if field.needs.holds_on(facts.version))
