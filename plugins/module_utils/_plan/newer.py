"""Flags, preempt modes and admin levels that this collection does not know: a newer Slurm's, or typos."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from .._kinds.registry import FIELDS, unknown_words
from .._model.cluster import Facts, Live
from .._model.declared import Declared
from .._model.errors import Problem
from .._model.notices import Notice, names_of
from .._model.objects import Key, State, Values
from .._model.record import Record
from .._model.releases import NEWER_THAN_KNOWN, NEWEST_KNOWN, release
from .._model.settings import Settings
from .._model.vocabulary import NAMELESS, Vocabulary


def unknown_to_anyone(declared: Declared, vouched: Collection[str]) -> Iterator[Problem]:
    """Without a cluster to ask, only `newer_values` tells a newer Slurm's word from a typo."""
    for key, name, word, vocabulary in _unknown_declared_words(declared):
        if word not in vouched:
            hint = f" If a Slurm after {release(NEWEST_KNOWN)} has it, list it in the setting newer_values."
            yield Problem(declared.path(key, name), vocabulary.complaint(word, vouched) + hint)


def unknown_to_cluster(
    declared: Declared, live: Live, record: Record, facts: Facts, settings: Settings
) -> Iterator[Problem]:
    """A word passes if the cluster has it or had it, or is new enough to have it and `newer_values` lists it."""
    words = list(_unknown_declared_words(declared))
    if not words:
        return
    seen: defaultdict[tuple[str, str], set[str]] = defaultdict(set)  # by kind and field
    for key, values in (*live.objects.items(), *live.dormant.items(), *_remembered(record)):
        for name, word in unknown_words(key.kind, values):
            seen[key.kind, name].add(word)
    is_newer = NEWER_THAN_KNOWN.holds_on(facts.version)
    for key, name, word, vocabulary in words:
        known = sorted(seen[key.kind, name])
        if word in known or (is_newer and word in settings.newer_values):
            continue
        message = vocabulary.complaint(word, known)
        if is_newer:
            message += f" If Slurm {release(facts.version)} has it, list it in {settings.prefix}newer_values."
        yield Problem(declared.path(key, name), message)


def unwritable(declared: Declared, live: State, target: State) -> Iterator[Problem]:
    for key, values in target.items():
        for name, word in unknown_words(key.kind, values):
            if word == NAMELESS and live.get(key, {}).get(name) != values[name]:
                message = (
                    f"{name} of {key} would be set to {values[name]}, but `{NAMELESS}` is only what sacctmgr prints "
                    f"for a value that it has no name for. Declare the {name} that you want."
                )
                yield Problem(declared.path(key, name), message)


def losses(declared: Declared, live: State, target: State) -> Iterator[Notice]:
    """Warnings. Whoever wrote the inventory may never have heard of such a word."""
    for key, values in live.items():
        for name, word in unknown_words(key.kind, values):
            if key in target and (name, word) not in unknown_words(key.kind, target[key]):
                undo = "A revert cannot bring it back." if word == NAMELESS else f"To keep it, declare it in {name}."
                message = f"{key} loses {word} from its {name}, a value that this collection does not know. {undo}"
                yield Notice("unknown_value_lost", declared.path(key, name), message, names_of(key))


def _unknown_declared_words(declared: Declared) -> Iterator[tuple[Key, str, str, Vocabulary]]:
    """Each declared word that its vocabulary lacks, with its object and field."""
    for key, values in declared.present.items():
        for name, value in values.items():
            vocabulary = FIELDS[key.kind][name].type
            if isinstance(vocabulary, Vocabulary):
                yield from ((key, name, word, vocabulary) for word in vocabulary.unknown(value))


def _remembered(record: Record) -> Iterator[tuple[Key, Values]]:
    for entries in record.owners.values():
        for key, entry in entries.items():
            yield key, entry.removed or {}
            yield key, {name: claim.found for name, claim in entry.claims.items()}
            yield key, {name: claim.wrote for name, claim in entry.claims.items()}
