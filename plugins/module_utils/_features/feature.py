"""What a feature is: a variable, and a planner for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .._model.errors import Problem
from .variable import Variable

if TYPE_CHECKING:
    from .interface import Planner

POLICY = "policy"  # the tag of the ordinary policy, which a feature may share

Own = TypeVar("Own")  # a feature's parsed settings


@dataclass(frozen=True)
class Feature(Generic[Own]):
    variable: Variable
    tag: str
    # From the variable's value, whose shape the schema has checked: the settings or None, and what is wrong.
    parse: Callable[[Any], tuple[Own | None, Sequence[Problem]]]
    # Imports it. Ansible compiles all that is imported anew in each run, so a cluster without features does not pay.
    planner: Callable[[], Planner[Own]]

    @property
    def name(self) -> str:
        return self.variable.name
