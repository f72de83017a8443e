"""Who may change what: this inventory, another owner, or nobody."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass

from .._kinds.registry import KINDS, WORDS_OF_KIND, is_in_conf, references
from .._model.cluster import Live
from .._model.declared import Declared
from .._model.errors import Problem
from .._model.objects import ACCOUNT, ASSOCIATION, BUILT_IN, PARTITION, QOS, USER, Key, State
from .._model.record import ABSENT, PRESENT, Entries, Entry, Record
from .ignored import ignored
from .remit import Remit

NO_ENTRY = Entry()


@dataclass(frozen=True)
class Ownership:
    declared: Declared
    live: Live
    remit: Remit
    mine: Entries
    others: Mapping[str, Entries]  # by owner
    ignored: Set[Key]
    named_by_other: Mapping[Key, str]  # with the owner
    needed: Set[Key]  # what is ignored or another owner's, and all that this cannot do without
    declared_users: Set[str]  # those with a declared association, and root

    def records(self, key: Key) -> bool:
        """Whether the record speaks for this object. Without edit_conf, slurm.conf is the site's to keep."""
        return self.remit.settings.edit_conf or not is_in_conf(key)

    def entry(self, key: Key) -> Entry:
        """This owner's entry, which is blank if there is none that counts."""
        return self.mine.get(key, NO_ENTRY) if self.records(key) else NO_ENTRY

    def is_own(self, key: Key) -> bool:
        """Whether it goes when the inventory no longer names it."""
        entry = self.entry(key)
        return entry.named == PRESENT and (entry.created or (entry.adopted and self.remit.settings.adopt))

    def names(self, key: Key) -> bool:
        return key in self.declared.present and key not in self.declared.borrowed

    def only_keeps(self, key: Key) -> bool:
        """Whether it would go if it were not borrowed. The record then goes on saying whose it is."""
        declared = self.declared
        if key not in declared.borrowed:
            return False
        if key.kind == USER:
            return key.name not in self.declared_users
        is_to_go = self.is_own(key) or declared.is_absent(key) or key in declared.ended or self.sweeps(key)
        return is_to_go and key in self.live.objects

    def declares(self, key: Key, field: str) -> bool:
        return field in self.declared.present.get(key, {})

    def is_exclusive(self, key: Key) -> bool:
        return any(word in self.remit.settings.exclusive for word in WORDS_OF_KIND[key.kind]) and self.remit.covers(key)

    def is_exclusive_field(self, key: Key, name: str) -> bool:
        """Whether `exclusive` covers this field, where it clears the object's."""
        kind = KINDS[key.kind]
        field = kind.fields[name]
        word = kind.exclusive_word_of(field)
        return field.exclusive and not field.required and word in self.remit.settings.exclusive

    def sweeps(self, key: Key) -> bool:
        """Whether `exclusive` removes this object if it is not declared."""
        spared = key in self.needed or key in BUILT_IN or key in self.live.elsewhere
        return self.is_exclusive(key) and KINDS[key.kind].standalone and not spared

    def clears(self, key: Key) -> bool:
        """Whether `exclusive` clears the undeclared fields of this object."""
        if not self.is_exclusive(key) or key in self.ignored or key in self.named_by_other:
            return False
        if key.kind == QOS and key in self.live.elsewhere:
            return False
        if key.kind == USER and key.name in self.declared_users:
            return True
        return self.names(key) or key in BUILT_IN or key.kind == PARTITION

    def holder(self, key: Key, field: str) -> str:
        """The other owner that holds a field, if there is one."""
        for owner, entries in self.others.items():
            if key in entries and field in entries[key].claims:
                return owner
        return ""

    def conflicts(self) -> Iterator[Problem]:
        for owner, entries in self.others.items():
            for key, entry in entries.items():
                yield from self._conflicts_with(owner, key, entry)

    def _conflicts_with(self, other: str, key: Key, theirs: Entry) -> Iterator[Problem]:
        declared = self.declared
        me = f"owner {self.remit.owner}" if self.remit.owner else "this task"
        if theirs.named == PRESENT and declared.is_absent(key):
            paths = [declared.path(whole) for whole in declared.wholes(key) if declared.path(whole)]
            message = f"{me} removes {key}, but owner {other} declares it. Drop one of the two."
            yield Problem(paths[0] if paths else (), message)
        if key not in declared.present:
            return
        if theirs.named == ABSENT:
            message = f"{me} declares {key}, but owner {other} declares it absent. Drop one of the two."
            yield Problem(declared.path(key), message)
        for field in sorted(theirs.claims.keys() & declared.present[key].keys()):
            yield Problem(
                declared.path(key, field),
                f"{me} sets {field} of {key}, but owner {other} holds that field. Leave it out here, or "
                f"take it out of the inventory of {other} and apply that first.",
            )


def ownership_of(declared: Declared, live: Live, record: Record, remit: Remit) -> Ownership:
    mine = record.owners.get(remit.owner or "", {})
    others = {owner: entries for owner, entries in sorted(record.owners.items()) if owner != remit.owner}
    named_by_other = {}
    for owner, entries in others.items():
        named_by_other.update({key: owner for key, entry in entries.items() if entry.named == PRESENT})
    left_alone = ignored(live.objects, remit.settings)
    return Ownership(
        declared=declared,
        live=live,
        remit=remit,
        mine={key: entry for key, entry in mine.items() if remit.covers(key)},
        others=others,
        ignored=left_alone,
        named_by_other=named_by_other,
        needed=_with_needs([*left_alone, *named_by_other], live.objects) if remit.settings.exclusive else set(),
        declared_users={key.user for key in declared.present.keys() - declared.borrowed if key.user} | {"root"},
    )


def _with_needs(keys: Iterable[Key], state: State) -> set[Key]:
    """These objects, and all that they cannot do without."""
    needed: set[Key] = set()
    pending = list(keys)
    while pending:
        key = pending.pop()
        if key in needed or key not in state:
            continue
        needed.add(key)
        if key.kind != USER:
            pending += [other for __, __, other in references(key, state[key])]
        if key.kind == ASSOCIATION:
            pending.append(Key(ACCOUNT, key.name))
    return needed
