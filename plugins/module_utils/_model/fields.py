"""The field table. Parser, schema, argument specs, reader, writer, export and reference docs derive from it."""

from __future__ import annotations

from dataclasses import dataclass

from . import values
from .releases import OLDEST, Version


@dataclass(frozen=True)
class Field:
    name: str  # in inventory
    slurm: str  # Slurm's spellings, with spaces between. The first is the one that is sent.
    type: values.ValueType  # also knows how the field is cleared
    doc: str
    column: str = ""  # the name to read it by, where that is not the one that is sent
    since: Version = OLDEST
    refers: str = ""  # the kind of object that its value names
    shared: bool = False  # an account's or user's field that slurmdbd keeps once for all of its clusters
    merges_with: str = ""  # a field whose TRES Slurm before 24.05 mixes into this one when this one is written
    exclusive: bool = True  # false for a field that came after `exclusive`, which an upgrade must not wipe

    @property
    def spellings(self) -> list[str]:
        return self.slurm.split()

    @property
    def key(self) -> str:
        return self.spellings[0]


# Slurm keeps an association's own QOS list, or its changes to the parent's list, in one field. So these two are other
# ways to declare `qos`, whose canonical members then start with the sign.
DELTAS = {"qos_add": "+", "qos_remove": "-"}
USERS_ARE_COORDS = "UsersAreCoords"
