"""The two policies that a replay compares."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._model.cluster import Facts
from ..._model.objects import State
from ..._model.renaming import NewNames
from ..._model.serial import serializable
from ..effective import Effective, Limit, Place


@serializable
class Sides(NamedTuple):
    before: State  # users have their new names already
    after: State
    facts: Facts
    names: NewNames  # that the plan gives
    earlier_names: NewNames  # that accounts have got from earlier runs
    groups: Mapping[str, Sequence[str]] | None  # their members. None if the plan is not about a partition's groups.
    has_features: bool  # whether the plan changes what a feature has installed

    def policies(self) -> tuple[Effective, Effective]:
        members = None if self.groups is None else {name: set(users) for name, users in self.groups.items()}.__getitem__
        return _Remembering(self.before, self.facts, members), _Remembering(self.after, self.facts, members)


class _Remembering(Effective):
    """A replay asks about each place many times."""

    _limits: dict[Place, list[Limit]] | None = None

    def limits(self, place: Place) -> list[Limit]:
        if self._limits is None:
            self._limits = {}
        if place not in self._limits:
            self._limits[place] = super().limits(place)
        return self._limits[place]
