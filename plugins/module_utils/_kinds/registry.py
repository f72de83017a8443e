"""The list of the kinds of object, and what is looked up in it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._model.objects import GENERATED_KINDS, NAME, QOS, ROOT, USER, Key, Values, is_delta
from .._model.values import UNSET, items
from .._model.vocabulary import Vocabulary
from . import account, association, license, partition, qos, user
from .reservation import kind as reservation

# In the order in which diffs, reports and the manual show them.
_LIST = (
    qos.KIND,
    account.KIND,
    association.KIND,
    user.KIND,
    partition.KIND,
    license.KIND,
    reservation.KIND,
)

KINDS = {kind.name: kind for kind in _LIST}
FIELDS = {kind.name: kind.fields for kind in _LIST}
# The name of a section of the inventory: the kind of object in it.
SECTIONS = {kind.section.name: kind for kind in _LIST if kind.section}
ON_DEMAND_KINDS = {kind.name: kind.on_demand for kind in _LIST if kind.on_demand}
# For each kind: the words of `exclusive` that concern it.
WORDS_OF_KIND = {kind.name: list(dict.fromkeys(map(kind.exclusive_word_of, kind.fields.values()))) for kind in _LIST}
SECTION_OF_WORD = {word: KINDS[kind].exclusive_word for kind, words in WORDS_OF_KIND.items() for word in words}
EXCLUSIVE_WORDS = list(SECTION_OF_WORD)
IGNORE_WORDS = [kind.ignore_word for kind in _LIST if kind.ignore_word]
# For each kind: every accepted spelling, in lower case, with its field.
SPELLINGS = {kind.name: kind.field_by_spelling() for kind in _LIST}
_POSITIONS = {kind.name: position for position, kind in enumerate(_LIST)}


def in_list_order(key: Key) -> tuple[int, Key]:
    """For sorting objects."""
    return _POSITIONS[key.kind], key


def is_in_conf(key: Key) -> bool:
    """Whether an object stands in slurm.conf."""
    kind = KINDS[key.kind]
    return kind.backend is None or (kind.conf_list is not None and kind.conf_list.holds(key))


def has_row(kind: str) -> bool:
    """Whether slurmdbd can have an object of this kind without this cluster having it. A user's row goes by itself."""
    return kind != USER and any(field.shared for field in FIELDS[kind].values())


def initial(key: Key, parent: str = ROOT.name) -> dict[str, str]:
    """What Slurm gives an object that is created without any field."""
    return dict(KINDS[key.kind].initial(key, parent))


def named_by(kind: str, name: str, value: str, with_loose: bool = False) -> Iterator[tuple[str, Key]]:
    """Each member of a field's value that names another object, with that object."""
    field = FIELDS[kind][name]
    if field.refers and (with_loose or not field.loose):
        for member in items(value):
            yield member, Key(field.refers, member.lstrip("+-") if field.refers == QOS or field.loose else member)


def references(key: Key, values: Values, with_loose: bool = False) -> Iterator[tuple[str, str, Key]]:
    """Field, member and object, for everything that an object names."""
    for field, value in values.items():
        for member, other in named_by(key.kind, field, value, with_loose):
            yield field, member, other


def unix_groups_in(key: Key, values: Values) -> list[str]:
    return [group for name, value in values.items() if FIELDS[key.kind][name].names_groups for group in items(value)]


def unknown_words(kind: str, values: Values) -> list[tuple[str, str]]:
    """The flags, preempt modes and admin levels among an object's values that its kind lacks, with their field."""
    found = []
    for name, value in values.items():
        vocabulary = FIELDS[kind][name].type
        if isinstance(vocabulary, Vocabulary):
            found += [(name, word) for word in vocabulary.unknown(value)]
    return found


def shown(kind: str, values: Values) -> dict[str, Any]:
    """Canonical values as a person would declare them, in the order of the kind's fields."""
    if kind in GENERATED_KINDS:
        return dict(values)
    result: dict[str, Any] = {NAME: values[NAME]} if NAME in values else {}
    for name, field in FIELDS[kind].items():
        value = values.get(name)
        if value is None:
            continue
        if field is association.FIELDS["qos"] and is_delta(value):
            result.update(association.shown_deltas(value))
        elif field.refers == QOS and not value:
            result[name] = UNSET
        else:
            result[name] = field.type.show(value)
    return result
