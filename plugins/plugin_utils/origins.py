"""Where a live value comes from: a line of the inventory, another owner, or somebody's hand."""

from __future__ import annotations

from collections.abc import Callable

from ..module_utils._model.declared import Declared
from ..module_utils._model.errors import Path
from ..module_utils._model.objects import BUILT_IN, Key
from ..module_utils._model.record import PRESENT, Entry
from ..module_utils._model.view import View

BY_HAND = "made by hand"


class Origins:
    def __init__(self, view: View, declared: Declared, owner: str, line_of: Callable[[Path], str]) -> None:
        self._live, self._declared, self._owner, self._line_of = view.live.objects, declared, owner, line_of
        self._owners = view.record.settled(self._live).owners

    def of_object(self, key: Key) -> str:
        if key in self._declared.present:
            return self._line_of(self._declared.path(key))
        owners = [owner for owner, entries in self._owners.items() if entries.get(key, Entry()).named == PRESENT]
        return self._elsewhere(owners[0]) if owners else "Slurm's own" if key in BUILT_IN else BY_HAND

    def of_field(self, key: Key, field: str) -> str:
        value = self._live.get(key, {}).get(field, "")
        claims = {owner: entries.get(key, Entry()).claims.get(field) for owner, entries in self._owners.items()}
        writers = [owner for owner, claim in claims.items() if claim and claim.wrote == value]
        wanted = self._declared.present.get(key, {}).get(field)
        if wanted is None:
            return self._elsewhere(writers[0]) if writers else BY_HAND
        line = self._line_of(self._declared.path(key, field))
        if wanted == value:
            return line
        # The ledger's entries with method limit add to what a line says, and a line may be edited but not applied.
        return f"{line}, as last applied" if self._owner in writers else f"{BY_HAND}; {line} has {wanted or 'unset'}"

    def _elsewhere(self, owner: str) -> str:
        return "an earlier inventory" if owner == self._owner else f"the inventory of owner {owner}"
