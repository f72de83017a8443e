"""The commands for a plan's steps. Each kind makes those for its own objects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from .._kinds.kind import Backend
from .._kinds.registry import KINDS
from .._kinds.writing import Destination
from .._model.command import Command
from .._model.objects import ASSOCIATION, Key
from .._model.steps import Create, Modify, Step
from .._model.view import View


class Commands:
    """Takes the steps in order, and keeps track of which associations exist."""

    def __init__(self, view: View) -> None:
        self._accounts_of: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._destination = Destination(view.facts.cluster, self._accounts_of, view.live.details, view.now)
        self._note_created(view.live.objects)

    def of(self, steps: Iterable[Step]) -> list[Command]:
        commands: list[Command] = []
        for step in steps:
            if isinstance(step, Create):
                commands += _writer_of(step.objects).create(step, self._destination)
                self._note_created(step.objects)
            elif isinstance(step, Modify):
                for part in _split_by_kind(step):
                    commands += _writer_of(part.patches).modify(part, self._destination)
            else:
                commands += _writer_of(step.keys).delete(step, self._destination)
                self._note_deleted(step.keys)
        return commands

    def _note_created(self, keys: Iterable[Key]) -> None:
        for key in keys:
            if key.kind == ASSOCIATION:
                self._accounts_of[key.user, key.partition].add(key.name)

    def _note_deleted(self, keys: Iterable[Key]) -> None:
        for key in keys:
            if key.kind == ASSOCIATION:
                self._accounts_of[key.user, key.partition].discard(key.name)


def _writer_of(keys: Iterable[Key]) -> Backend:
    """For objects that are all of one kind."""
    kind = KINDS[next(iter(keys)).kind]
    if kind.backend is None:
        raise TypeError(f"no command can write a {kind.name}")
    return kind.backend


def _split_by_kind(step: Modify) -> Iterator[Modify]:
    """One step can change both accounts and associations."""
    for __, keys in groupby(step.patches, key=lambda key: key.kind):
        yield Modify({key: step.patches[key] for key in keys}, step.before)
