"""What a kind of object consists of. Each kind's file makes one Kind, and registry.py lists them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .._model.cluster import Facts, Live
from .._model.command import Command
from .._model.declared import Declared
from .._model.errors import Problem
from .._model.fields import Field
from .._model.names import parse_name
from .._model.objects import Key, State, Values
from .._model.steps import Create, Delete, Modify
from .reading import Database, Query
from .writing import Destination


def _nothing(*__: object) -> tuple[()]:
    return ()


def _no_values(key: Key, parent: str) -> Values:
    return {}


def _name_in_lower_case(name: object, keep_user_case: bool) -> str:
    return parse_name(name)


@dataclass(frozen=True)
class Section:
    """Where an inventory declares the objects of a kind, by name."""

    name: str  # the variable without its prefix, and the option of the policy module
    variable_doc: str
    option_doc: str


@dataclass(frozen=True)
class Module:
    """The options of a module that manages one object, beside its fields."""

    names: Mapping[str, dict[str, Any]]  # the options that name the object
    state_doc: str
    settings: tuple[str, ...] = ()  # beside those that every such module has


@dataclass(frozen=True)
class Proposal:
    """What a plan would make of a cluster."""

    declared: Declared
    live: Live
    objects: State
    facts: Facts

    def problem(self, key: Key, field: str, message: str) -> Problem:
        return Problem(self.declared.path(key, field), message)

    def names_of(self, kind: str) -> list[str]:
        return [key.name for key in self.objects if key.kind == kind]


@dataclass(frozen=True)
class Checks:
    """A kind's own checks. What its fields say is checked for it: types, releases, and that what they name exists."""

    # Takes an object, a field's name and its declared value. Raises BadValue.
    field: Callable[[Key, str, str], object] = _nothing
    # What is wrong on any cluster.
    offline: Callable[[Declared], Iterable[Problem]] = _nothing
    # Cycles in the first state that the second, an earlier one, does not have. Runs with and without a cluster.
    cycles: Callable[[Declared, State, State], Iterable[Problem]] = _nothing
    # Declared objects that cannot exist.
    structure: Callable[[Proposal], Iterable[Problem]] = _nothing
    values: Callable[[Proposal], Iterable[Problem]] = _nothing
    # Runs only if nothing is missing and there is no cycle, since inherited values mean nothing in a broken tree.
    inheritance: Callable[[Proposal], Iterable[Problem]] = _nothing


@dataclass(frozen=True)
class Accounting:
    """How the objects of a kind are read from slurmdbd, and written to it."""

    # The queries of all kinds run side by side, before any kind reads.
    queries: Callable[[Facts], Iterable[Query]]
    # Gives this kind's part of the cluster.
    read: Callable[[Database], Live]
    create: Callable[[Create, Destination], Iterable[Command]]
    modify: Callable[[Modify, Destination], Iterable[Command]]
    delete: Callable[[Delete, Destination], Iterable[Command]]
    # Policy that no field holds, given the whole cluster: each description with the objects that it fits.
    unexpressed: Callable[[Database, Live], Iterable[tuple[str, list[str]]]] = _nothing


@dataclass(frozen=True)
class Kind:
    name: str  # the kind in each Key
    fields: Mapping[str, Field]
    reference_title: str
    section: Section | None  # None if its objects are declared within those of another kind
    accounting: Accounting | None  # None if its objects stand in slurm.conf
    exclusive_word: str  # in the setting `exclusive`. It is the name of a section.
    ignore_word: str = ""  # the key of its globs in the setting `ignore`
    module: Module | None = None
    # Further keys of a declaration, which the parser folds into the fields.
    shorthands: tuple[Field, ...] = ()
    # Another kind, all of whose fields this one has too.
    extends: str = ""
    # False if declaring an object does not create it, and dropping its declaration does not remove it.
    standalone: bool = True
    # Takes a declared name, and whether slurmdbd keeps the letter case of users. Raises BadValue.
    parse_name: Callable[[object, bool], str] = _name_in_lower_case
    # What Slurm gives an object that is created without any field. Takes the object and, for an account, its parent.
    initial: Callable[[Key, str], Values] = _no_values
    checks: Checks = Checks()

    @property
    def declarable(self) -> list[Field]:
        return [*self.fields.values(), *self.shorthands]

    def field_by_spelling(self) -> dict[str, Field]:
        """Every accepted spelling, in lower case."""
        fields = {}
        for field in self.declarable:
            for spelling in (field.name, *field.spellings):
                fields[spelling.lower()] = field
        return fields
