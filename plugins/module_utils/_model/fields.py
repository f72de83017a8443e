"""A field of an object. Each kind of object has a table of them."""

from __future__ import annotations

from dataclasses import dataclass

from .releases import SUPPORTED, Difference
from .values import ValueType


@dataclass(frozen=True)
class Field:
    name: str  # in inventory
    slurm: str  # Slurm's spellings, with spaces between. The first is the one that is sent.
    type: ValueType  # also knows how the field is cleared
    doc: str
    column: str = ""  # the name to read it by, where that is not the one that is sent
    needs: Difference = SUPPORTED  # tells which releases have the field
    refers: str = ""  # the kind of object that its value names
    shared: bool = False  # an account's or user's field that slurmdbd keeps once for all of its clusters
    exclusive: bool = True  # false for a field that came after `exclusive`, which an upgrade must not wipe
    exclusive_word: str = ""  # the word in `exclusive` that clears it, where that is not the one of its kind
    required: bool = False  # it cannot be empty, so neither a revert nor `exclusive` clears it
    moves: bool = False  # Slurm changes it as time passes, so a plan id leaves out the value that it had
    loose: bool = False  # Slurm lets it name what does not exist, so only a declared value is checked
    names_groups: bool = False  # its value lists Unix groups
    when_empty: str = ""  # for a list that Slurm takes as no list at all once it is empty: what holds then

    @property
    def spellings(self) -> list[str]:
        return self.slurm.split()

    @property
    def key(self) -> str:
        return self.spellings[0]


def by_name(*fields: Field) -> dict[str, Field]:
    return {field.name: field for field in fields}
