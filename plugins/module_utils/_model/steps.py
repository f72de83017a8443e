"""The steps of a plan, before they become commands. The objects within one step can be taken in any order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Optional, Union

from .objects import Key, State, Values


@dataclass(frozen=True)
class Create:
    objects: State


@dataclass(frozen=True)
class Modify:
    patches: State
    before: State


@dataclass(frozen=True)
class Delete:
    """A user goes with all of their associations. With `keep_rows`, users and accounts go from this cluster only."""

    keys: tuple[Key, ...]
    keep_rows: bool = False


Step = Union[Create, Modify, Delete]

# What Slurm must hold. None stands for an object that must be gone.
Expected = Mapping[Key, Optional[Values]]


@dataclass(frozen=True)
class Stage:
    """Steps that are read back before the next stage starts."""

    steps: tuple[Step, ...]
    expected: Expected
