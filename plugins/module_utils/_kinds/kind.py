"""What a kind of object consists of. Each kind's file makes one Kind, and registry.py lists them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._model.cluster import Facts, Job, Live
from .._model.command import Command
from .._model.declared import Declared
from .._model.errors import Problem
from .._model.fields import Field
from .._model.findings import Impact, Refusal
from .._model.names import parse_name
from .._model.objects import Key, State, Values, differing, overlaid
from .._model.record import Entries, Entry
from .._model.steps import Create, Delete, Modify
from .._model.view import View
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
    state_doc: str  # empty if it has no option `state`
    settings: tuple[str, ...] = ()  # beside those that every such module has
    only: tuple[str, ...] = ()  # its fields, if it does not have them all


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

    def patches(self, kind: str) -> dict[Key, dict[str, str]]:
        """For each object of a kind that is created or changed."""
        live = self.live.objects
        changing = (key for key, values in self.objects.items() if key.kind == kind and values != live.get(key))
        return {key: differing(live.get(key, {}), self.objects[key]) for key in changing}

    def removed(self, kind: str) -> list[Key]:
        return sorted(key for key in self.live.objects if key.kind == kind and key not in self.objects)


class Review(NamedTuple):
    proposal: Proposal
    view: View


class Moment(NamedTuple):
    """What a declaration is measured against."""

    live: Live
    mine: Entries  # the record of this run's owner
    facts: Facts
    now: int

    def as_found(self, key: Key) -> dict[str, str]:
        """What an object has, or comes back with, where the inventory says nothing."""
        entry = self.mine.get(key, Entry())
        if key not in self.live.objects:
            return {**(entry.removed or {}), **self.live.dormant.get(key, {})}
        now = self.live.objects[key]
        return overlaid(now, {name: one.found for name, one in entry.claims.items() if one.wrote == now.get(name, "")})


class Round(NamedTuple):
    """Objects that are deleted, and then objects that get their values, one after another."""

    deleted: Sequence[Key] = ()
    written: Sequence[Key] = ()


class Cause(NamedTuple):
    """Why a job waits."""

    key: Key
    field: str
    text: str
    jobs: Sequence[str] = ()  # those that are in its way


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
    # Runs on a valid plan, and may ask the view: for jobs, nodes or groups.
    review: Callable[[Review], Iterable[Problem | Refusal | Impact]] = _nothing


@dataclass(frozen=True)
class Backend:
    """How the objects of a kind are read from Slurm's daemons, and written to them."""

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
class ConfList:
    """A key of slurm.conf whose value lists objects."""

    key: str
    holds: Callable[[Key], bool]  # the kind's other objects are its backend's
    read: Callable[[str], State]
    write: Callable[[str, State], str]  # the value with exactly these objects, and otherwise as it is


@dataclass(frozen=True)
class OnDemand:
    """For a kind that is read only where an inventory or the record has to do with one of these kinds."""

    # Takes what is declared, and fills in what depends on the cluster or the date.
    resolve: Callable[[Declared, Moment], Declared]
    # Where Slurm does not keep all that it was told: takes what it shows, what each object may have been given, and
    # the time. Gives the objects as they were declared, as far as Slurm agrees with that.
    interpret: Callable[[Live, Mapping[Key, Sequence[Values]], int], Live] = lambda live, given, now: live
    # Takes an object's `details`. Gives what Slurm holds of the fields that `interpret` may take from a declaration.
    as_held: Callable[[Values], Values] = lambda details: {}
    # Where its objects get in each other's way: takes the cluster, the goal and the time. Gives the order of the
    # changes before slurm.conf is edited, and after. It has the removals too.
    rounds: Callable[[Live, State, int], tuple[Round, Round]] | None = None
    # For `explain`: a line on each object that is open to a user or an account, and why a pending job waits.
    open_to: Callable[[Key, View], Iterable[tuple[Key, str]]] = _nothing
    holds_back: Callable[[Job, View], Iterable[Cause]] = _nothing


@dataclass(frozen=True)
class Kind:
    name: str  # the kind in each Key
    fields: Mapping[str, Field]
    reference_title: str
    section: Section | None  # None if its objects are declared within those of another kind
    backend: Backend | None  # None if all its objects stand in slurm.conf
    exclusive_word: str  # in the setting `exclusive`. It is the name of a section.
    ignore_word: str = ""  # the key of its globs in the setting `ignore`
    modules: Mapping[str, Module] = dataclasses.field(default_factory=dict)  # by their names
    conf_list: ConfList | None = None
    on_demand: OnDemand | None = None
    # Further keys of a declaration, which the parser folds into the fields.
    shorthands: tuple[Field, ...] = ()
    # Takes the parsed keys of one declaration, and gives its fields. Raises BadValue.
    fold: Callable[[Values], Values] | None = None
    # Another kind, all of whose fields this one has too.
    extends: str = ""
    # False if declaring an object does not create it, and dropping its declaration does not remove it.
    standalone: bool = True
    # Takes a declared name, and whether slurmdbd keeps the letter case of users. Raises BadValue.
    parse_name: Callable[[object, bool], str] = _name_in_lower_case
    # What Slurm gives an object that is created without any field. Takes the object and, for an account, its parent.
    initial: Callable[[Key, str], Values] = _no_values
    # Takes an object's old and new values. Gives each field and value that Slurm may set by itself between the two.
    in_passing: Callable[[Values, Values], Iterable[tuple[str, str]]] = _nothing
    checks: Checks = Checks()

    @property
    def declarable(self) -> list[Field]:
        return [*self.fields.values(), *self.shorthands]

    def exclusive_word_of(self, field: Field) -> str:
        return field.exclusive_word or self.exclusive_word

    def field_by_spelling(self) -> dict[str, Field]:
        """Every accepted spelling, in lower case."""
        fields = {}
        for field in self.declarable:
            for spelling in (field.name, *field.spellings):
                fields[spelling.lower()] = field
        return fields
