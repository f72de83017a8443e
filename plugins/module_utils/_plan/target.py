"""The target: the state as it was found, overlaid with what is declared. Also what the record then has to hold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from .._kinds.coordinators import USERS_ARE_COORDS
from .._kinds.registry import FIELDS, initial, named_by, references
from .._model.cluster import Live
from .._model.declared import EVERY_PARTITION, Declared
from .._model.errors import Problem
from .._model.objects import (
    ACCOUNT,
    ASSOCIATION,
    BUILT_IN,
    NEVER_REMOVED,
    NORMAL,
    PARKING,
    PARTITION,
    QOS,
    USER,
    Key,
    State,
    Values,
    is_delta,
    overlaid,
)
from .._model.record import ABSENT, PRESENT, Claim, Entries, Entry, Reference
from .._model.settings import Settings
from .._model.tree import accounts_by_user, users_by_account
from .._model.values import items, joined
from .defaults import handed_over
from .lineage import overreaching
from .ownership import Ownership

# Why an object is removed.
DECLARED_ABSENT, DROPPED, UNDECLARED = "declared absent", "no longer declared", "not declared, under exclusive"

_DEFAULTS = ("default_account", "default_wckey")
# A list that means "everything" or "the parent's" once it is empty.
_WIDENS_WHEN_EMPTY = ("qos", "allow_qos")
_NO_ENTRY = Entry()
_WITHOUT_NORMAL = (
    "slurmdbd creates the QOS normal again whenever it starts, unless slurmdbd.conf has a DefaultQOS. Until then, a "
    "job must name its QOS if its association allows several and has no default_qos."
)


@dataclass(frozen=True)
class Target:
    objects: State
    found: State  # each object, those that go too, without this owner's changes
    managed: State  # the fields that this owner sets
    entries: Entries
    removed: Mapping[Key, str]  # with the reason
    released: frozenset[Key]  # no longer declared, but stays
    handed: Mapping[Key, str]  # created here, and now named by this other owner alone
    keep_rows: frozenset[Key]  # accounts and users whose row in slurmdbd must outlast their removal
    notes: Mapping[Key, list[str]]
    warnings: list[Problem]


def target_of(declared: Declared, live: Live, ownership: Ownership) -> Target:
    return _Builder(declared, live, ownership, ownership.remit.settings).build()


class _Builder:
    def __init__(self, declared: Declared, live: Live, ownership: Ownership, settings: Settings) -> None:
        self.declared = declared
        self.live = live
        self.ownership = ownership
        self.settings = settings
        self.mine = {key: entry for key, entry in ownership.mine.items() if settings.edit_conf or key.kind != PARTITION}
        self.removed: dict[Key, str] = {}
        self.staying: set[Key] = set()
        self.found: dict[Key, dict[str, str]] = {}
        self.wanted: dict[Key, Values] = {}  # the fields that this owner manages
        self.pruned: defaultdict[Key, list[Reference]] = defaultdict(list)
        self.preferences: defaultdict[Key, dict[str, tuple[str, ...]]] = defaultdict(dict)
        self.notes: defaultdict[Key, list[str]] = defaultdict(list)
        self.warnings: list[Problem] = []

    def build(self) -> Target:
        self._decide_existence()
        for key in sorted(self.staying | self.removed.keys()):
            self.wanted[key] = self._wanted(key)
            self.found[key] = self._as_found(key) if key in self.live.objects else self._as_created(key)
        self._spare_implied_coordinators()
        self._restore_references()
        self._hand_over_defaults()
        self._prune_references()
        unnamed = [key for key in self.staying if key not in self.declared.present]
        was_named = {key for key in unnamed if self._entry(key).named == PRESENT}
        others = self.ownership.named_by_other
        objects = {key: overlaid(self.found[key], self.wanted[key]) for key in sorted(self.staying)}
        return Target(
            objects=objects,
            found=self.found,
            managed=self.wanted,
            entries=self._entries(),
            removed=self.removed,
            released=frozenset(was_named),
            handed={key: others[key] for key in was_named if key in others and self._entry(key).created},
            keep_rows=self._rows_to_keep(objects),
            notes=self.notes,
            warnings=self.warnings,
        )

    def _rows_to_keep(self, objects: State) -> frozenset[Key]:
        accounts = {key for key in self.removed if key.kind == ACCOUNT}
        kept = {key for key in accounts if key in self.live.elsewhere or self._entry(key).keep_row}
        users = {key for key in self.removed if key.kind == USER}
        unsafe = overreaching((accounts - kept) | users, self.live, objects)
        for key in unsafe:
            if key not in self.live.elsewhere:
                note = f"its name stays in `sacctmgr show {key.kind}`: deleting that would take others along"
                self.notes[key].append(note)
        return frozenset({*kept, *unsafe})

    def _entry(self, key: Key) -> Entry:
        return self.mine.get(key, _NO_ENTRY)

    def _warn(self, key: Key, message: str) -> None:
        self.warnings.append(Problem(self.declared.path(key), message))

    def _decide_existence(self) -> None:
        for key in self.live.objects:
            reason = "" if key.kind in (USER, PARTITION) else self._reason_to_remove(key)
            if reason:
                self.removed[key] = reason
                if key == NORMAL:
                    self._warn(key, _WITHOUT_NORMAL)
            elif key.kind != USER:
                self.staying.add(key)
        self.staying.update(key for key in self.declared.present if key.kind not in (USER, PARTITION))
        # Inventories use `normal` without declaring it, so dropping its `state: absent` has to bring it back.
        if self._entry(NORMAL).removed is not None and NORMAL not in self.declared.absent:
            self.staying.add(NORMAL)
        self.staying.update([Key(USER, key.user) for key in self.staying if key.kind == ASSOCIATION])
        for key in self.live.objects:
            if key.kind == USER and key not in self.staying:
                self.removed[key] = DECLARED_ABSENT if key in self.declared.absent else "has no association left"

    def _reason_to_remove(self, key: Key) -> str:
        if key in self.declared.present or key in NEVER_REMOVED or key in self.ownership.named_by_other:
            return ""
        if key.name == PARKING.name and key.kind != QOS:
            return "left by an interrupted run"
        if self.declared.is_absent(key):
            taken_along = self.declared.absent.isdisjoint((key, key._replace(partition=EVERY_PARTITION)))
            return "" if taken_along and key in self.ownership.ignored else DECLARED_ABSENT
        entry = self._entry(key)
        if entry.named == PRESENT and (entry.created or (entry.adopted and self.settings.adopt)):
            return DROPPED
        return UNDECLARED if self.ownership.sweeps(key) else ""

    def _wanted(self, key: Key) -> Values:
        if key not in self.staying:
            return {}
        given = self.declared.present.get(key, {})
        if not self.ownership.clears(key):
            return given
        usual = initial(key, given.get("parent", "root"))
        present = self.live.objects[key] if key in self.live.objects else self._as_created(key)
        if usual.get("qos") == NORMAL.name and NORMAL not in self.staying:
            usual["qos"] = present.get("qos", "")  # root's usual list would name a QOS that is gone
        cleared = {
            name: usual.get(name, "")
            for name in {*present, *usual, *self._entry(key).claims}
            if name not in _DEFAULTS
            and FIELDS[key.kind][name].exclusive
            and not (FIELDS[key.kind][name].shared and key in self.live.elsewhere)
            and (present.get(name, "") != usual.get(name, "") or name in self._entry(key).claims)
        }
        return {**cleared, **given}

    def _as_found(self, key: Key) -> dict[str, str]:
        values = self.live.objects[key]
        patch = {}
        for name, claim in self._entry(key).claims.items():
            now = values.get(name, "")
            if name in self.wanted[key] or (now == claim.wrote and key in self.removed):
                patch[name] = claim.found
            elif now == claim.found or key in self.removed:
                continue
            elif now != claim.wrote:
                self._warn(key, f"{name} of {key} is no longer declared, but somebody else has changed it. It stays.")
            elif gone := [other for __, other in named_by(key.kind, name, claim.found) if self._is_gone(key, other)]:
                self._warn(
                    key, f"{name} of {key} is no longer declared, but {gone[0]}, which it named, is gone. It stays."
                )
            else:
                patch[name] = claim.found
        return overlaid(values, patch)

    def _is_gone(self, holder: Key, other: Key) -> bool:
        if holder.kind == USER or other in self.staying:
            return False  # a default that is gone is handed over
        return not (other in self.live.dormant or other in self.live.elsewhere) or other.kind != USER

    def _as_created(self, key: Key) -> dict[str, str]:
        """A new object before its declared fields are set. One that this owner removed comes back whole."""
        remembered = self._entry(key).removed
        if remembered is None:
            parent = self.declared.present.get(key, {}).get("parent", "root")
            values = {**initial(key, parent), **({"parent": "root"} if key.kind == ACCOUNT else {})}
        else:
            values = dict(remembered)
        for name, member, other in list(references(key, values)):
            if self._is_gone(key, other):
                values[name] = "root" if name == "parent" else joined(set(items(values[name])) - {member})
                if name not in self.declared.present.get(key, {}):
                    self._warn(key, f"{key} comes back without {other} in its {name}, because that is gone.")
        # The row that a removed user left behind was stripped of their rights, so it does not say what they had.
        stripped = key.kind == USER and remembered is not None and key not in self.live.elsewhere
        if key in self.live.dormant and not stripped:
            shared = [name for name, field in FIELDS[key.kind].items() if field.shared]
            values.update({**dict.fromkeys(shared, ""), **self.live.dormant[key]})
        return overlaid(values, {})

    def _spare_implied_coordinators(self) -> None:
        """Do not name an account's users as coordinators where an undeclared UsersAreCoords makes them that.

        Exports from before accounts had `flags` list them all, and naming them would outlast the flag.
        """
        members = users_by_account(self.staying)
        for key, wanted in self.wanted.items():
            found = self.found[key]
            if "coordinators" in wanted and "flags" not in wanted and USERS_ARE_COORDS in items(found.get("flags", "")):
                implied = members[key.name].difference(items(found.get("coordinators", "")))
                self.wanted[key] = {**wanted, "coordinators": joined(set(items(wanted["coordinators"])) - implied)}

    def _restore_references(self) -> None:
        for key in sorted(self.staying):
            for holder, name, member in self._entry(key).references:
                if holder not in self.staying or self.ownership.holder(holder, name):
                    continue
                value = self.found[holder].get(name, "")
                # A list that has since changed its form would come to mean something else.
                if is_delta(value) == is_delta(member) if value else is_delta(member) or name not in _WIDENS_WHEN_EMPTY:
                    self.found[holder][name] = joined([*items(value), member])

    def _hand_over_defaults(self) -> None:
        before, after = accounts_by_user(self.live.objects), accounts_by_user(self.staying)
        for key in sorted(key for key in self.staying if key.kind == USER):
            found, now = self.found[key], self.live.objects.get(key, {})
            choices = {
                "default_account": (before.get(key.name, set()), after[key.name]),
                "default_wckey": (items(now.get("wckeys", "")), items({**found, **self.wanted[key]}.get("wckeys", ""))),
            }
            for name, (old, new) in choices.items():
                history = self._entry(key).preferences.get(name, ())
                if name in self.wanted[key]:
                    found[name] = found.get(name) or min(new, default="")  # Slurm cannot clear a default
                else:
                    found[name], history = handed_over(found.get(name, ""), history, old, new)
                    if found[name] and now.get(name) and now[name] not in new:
                        self.notes[key].append(f"{now[name]} goes, so {name} moves to {found[name]}")
                    elif found[name] not in old and found[name] in history[:-1]:
                        self.notes[key].append(f"{found[name]} is back, so it is the {name} again")
                if history:
                    self.preferences[key][name] = history
            self.found[key] = overlaid(found, {})

    def _prune_references(self) -> None:
        """Take what is removed on purpose out of the undeclared lists that name it. The checks refuse what is left."""
        going = {key for key, reason in self.removed.items() if key.kind == QOS and reason != DROPPED}
        going |= {key for key in self.removed if key.kind == USER and key not in self.live.elsewhere}
        for key in sorted(self.staying) if going else ():
            for name, member, other in list(references(key, self.found[key])):
                if other not in going or name in self.wanted[key] or self.ownership.holder(key, name):
                    continue
                rest = joined(set(items(self.found[key][name])) - {member})
                widens = not rest and name in _WIDENS_WHEN_EMPTY and not is_delta(member)
                if name != "default_qos" and not widens and key not in self.ownership.ignored:
                    self.found[key] = overlaid(self.found[key], {name: rest})
                    self.pruned[other].append(Reference(key, name, member))
                    self.notes[key].append(f"{other} goes, so it leaves {name}")

    def _entries(self) -> Entries:
        entries = {}
        for key in {*self.mine, *self.found, *self.declared.absent}:
            if key.kind == PARTITION and not self.settings.edit_conf:
                continue
            entry = self._kept(key) if key in self.staying else self._tombstone(key)
            if entry != _NO_ENTRY:
                entries[key] = entry
        return entries

    def _kept(self, key: Key) -> Entry:
        old = self._entry(key)
        claims = {name: Claim(self.found[key].get(name, ""), value) for name, value in self.wanted[key].items()}
        entry = Entry(claims=claims, preferences=self.preferences.get(key, {}))
        if key not in self.declared.present:
            return entry
        if key in self.live.objects:
            created, keep_row = old.created and old.named == PRESENT, old.keep_row
        else:
            # Bringing back what was there before this owner only undoes its removal.
            created = old.removed is None or old.created or (old.adopted and not self.settings.adopt)
            keep_row = key.kind == ACCOUNT and key in self.live.dormant and key not in self.live.elsewhere
        removable = key.kind not in (USER, PARTITION) and key not in BUILT_IN
        adopted = removable and self.settings.adopt and not created
        return replace(entry, named=PRESENT, created=created and removable, adopted=adopted, keep_row=keep_row)

    def _tombstone(self, key: Key) -> Entry:
        old = self._entry(key)
        named = ABSENT if key in self.declared.absent else ""
        if key in self.removed and not (key.name == PARKING.name and key.kind != QOS):
            adopted = self.removed[key] == DROPPED and not old.created
            taken = tuple(dict.fromkeys([*old.references, *self.pruned.get(key, ())]))
            entry = Entry(named, old.created, adopted, False, {}, self.found[key], taken, old.preferences)
        elif old.removed is not None:
            # Once nothing keeps it away, a later declaration creates it as this owner's, and a revert removes it.
            kept_away = self.declared.is_absent(key) or self.ownership.is_exclusive(key)
            created = old.created or not (kept_away or (old.adopted and self.settings.adopt))
            entry = replace(old, named=named, created=created and key.kind != USER)
        else:
            return Entry(named)
        return entry if self._worth_keeping(key, entry) else Entry(named)

    def _worth_keeping(self, key: Key, entry: Entry) -> bool:
        # A new account's organization depends on its parent, so no account is sure to come back the same by itself.
        if entry.references or entry.preferences or key.kind == ACCOUNT:
            return True
        if key.kind == USER:
            return bool(entry.removed)
        return not entry.created or entry.removed != initial(key)
