"""The values of each object after a run: those that it was found with, and those that this owner sets over them."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Set

from .._kinds.coordinators import USERS_ARE_COORDS
from .._kinds.registry import FIELDS, ON_DEMAND_KINDS, initial, named_by, references
from .._model.fields import Field
from .._model.notices import Notice, names_of
from .._model.objects import ACCOUNT, NORMAL, QOS, ROOT, USER, Key, Values, is_delta, overlaid
from .._model.record import Claim, Reference
from .._model.tree import accounts_by_user, users_by_account
from .._model.values import Names, items, joined
from .defaults import handed_over
from .existence import DROPPED, existence_of
from .ownership import Ownership

_DEFAULTS = ("default_account", "default_wckey")
_WITHOUT_NORMAL = (
    "slurmdbd creates the QOS normal again whenever it starts, unless slurmdbd.conf has a DefaultQOS. Until then, a "
    "job must name its QOS if its association allows several and has no default_qos."
)


@dataclasses.dataclass(frozen=True)
class Draft:
    """A target in the making. Only the functions in this file fill it in."""

    ownership: Ownership
    staying: Set[Key]
    removed: Mapping[Key, str]  # with the reason
    # Each object, those that go too, without this owner's changes. They are in the order of their keys.
    found: dict[Key, dict[str, str]] = dataclasses.field(default_factory=dict)
    # The fields that this owner sets.
    managed: dict[Key, Values] = dataclasses.field(default_factory=dict)
    # For an object that goes: where it was taken out of other objects' lists.
    pruned: defaultdict[Key, list[Reference]] = dataclasses.field(default_factory=lambda: defaultdict(list))
    # For a user: the history of each default that had to move.
    preferences: defaultdict[Key, dict[str, tuple[str, ...]]] = dataclasses.field(
        default_factory=lambda: defaultdict(dict)
    )
    notes: defaultdict[Key, list[str]] = dataclasses.field(default_factory=lambda: defaultdict(list))
    warnings: list[Notice] = dataclasses.field(default_factory=list)

    def warn(self, name: str, key: Key, message: str) -> None:
        self.warnings.append(Notice(name, self.ownership.declared.path(key), message, names_of(key)))


def draft_of(ownership: Ownership) -> Draft:
    existence = existence_of(ownership)
    draft = Draft(ownership, existence.staying, existence.removed)
    if NORMAL in draft.removed:
        draft.warn("normal_removed", NORMAL, _WITHOUT_NORMAL)
    for key in sorted({*draft.staying, *draft.removed}):
        draft.managed[key] = _managed(draft, key) if key in draft.staying else {}
        draft.found[key] = _as_found(draft, key) if key in ownership.live.objects else _as_created(draft, key)
    _spare_implied_coordinators(draft)
    _restore_references(draft)
    _hand_over_defaults(draft)
    _prune_references(draft)
    return draft


def _managed(draft: Draft, key: Key) -> Values:
    """The declared fields, and those that `exclusive` sets back to what a new object has."""
    ownership, live = draft.ownership, draft.ownership.live
    given = ownership.declared.present.get(key, {})
    if not ownership.clears(key):
        return given
    usual = initial(key, given.get("parent", ROOT.name))
    now = live.objects[key] if key in live.objects else _as_created(draft, key)
    if usual.get("qos") == NORMAL.name and NORMAL not in draft.staying:
        usual["qos"] = now.get("qos", "")  # root's usual list would name a QOS that is gone
    claims = ownership.entry(key).claims
    cleared = {}
    for name in {*now, *usual, *claims}:
        field = FIELDS[key.kind][name]
        is_other_clusters_too = field.shared and key in live.elsewhere
        if name in _DEFAULTS or not ownership.is_exclusive_field(key, name) or is_other_clusters_too:
            continue
        if now.get(name, "") != usual.get(name, "") or name in claims:
            cleared[name] = usual.get(name, "")
    return {**cleared, **given}


def _as_found(draft: Draft, key: Key) -> dict[str, str]:
    """A live object, with this owner's changes undone."""
    now = draft.ownership.live.objects[key]
    claims = draft.ownership.entry(key).claims
    undone = {name: claim.found for name, claim in claims.items() if _can_undo(draft, key, name, claim)}
    if key.kind in ON_DEMAND_KINDS and (details := draft.ownership.live.details.get(key)):
        # `now` is read by what is declared, and so it may have values that are new in this run.
        held = ON_DEMAND_KINDS[key.kind].as_held(details)
        undone.update({name: held[name] for name in held if name in draft.managed[key] and name not in claims})
    return overlaid(now, undone)


def _can_undo(draft: Draft, key: Key, name: str, claim: Claim) -> bool:
    """Warns of a field that is no longer declared, but cannot go back."""
    now = draft.ownership.live.objects[key].get(name, "")
    if FIELDS[key.kind][name].required and not claim.found and name not in draft.managed[key]:
        return key in draft.removed and now == claim.wrote
    if name in draft.managed[key]:
        return True
    if key in draft.removed:
        return now == claim.wrote
    if now == claim.found:
        return False
    if now != claim.wrote:
        message = f"{name} of {key} is no longer declared, but somebody else has changed it. It stays."
        draft.warn("hand_edit_stays", key, message)
        return False
    gone = [other for __, other in named_by(key.kind, name, claim.found) if _is_gone(draft, key, other)]
    if gone:
        message = f"{name} of {key} is no longer declared, but {gone[0]}, which it named, is gone. It stays."
        draft.warn("reference_gone", key, message)
    return not gone


def _is_gone(draft: Draft, holder: Key, named: Key) -> bool:
    if holder.kind == USER:
        return False  # a default that is gone is handed over
    live = draft.ownership.live
    is_user_with_row = named.kind == USER and (named in live.dormant or named in live.elsewhere)
    return named not in draft.staying and not is_user_with_row


def _as_created(draft: Draft, key: Key) -> dict[str, str]:
    """A new object before its declared fields are set. One that this owner removed comes back whole."""
    live = draft.ownership.live
    given = draft.ownership.declared.present.get(key, {})
    remembered = draft.ownership.entry(key).removed
    if remembered is None:
        values = initial(key, given.get("parent", ROOT.name))
        if key.kind == ACCOUNT:
            values["parent"] = ROOT.name
    else:
        values = dict(remembered)
    for name, member, other in list(references(key, values)):
        if _is_gone(draft, key, other):
            values[name] = ROOT.name if name == "parent" else _without(values[name], member)
            if name not in given:
                draft.warn(
                    "reference_gone", key, f"{key} comes back without {other} in its {name}, because that is gone."
                )
    # The row that a removed user left behind was stripped of their rights, so it does not say what they had.
    row_is_stripped = key.kind == USER and remembered is not None and key not in live.elsewhere
    if key in live.dormant and not row_is_stripped:
        values.update({name: "" for name, field in FIELDS[key.kind].items() if field.shared})
        values.update(live.dormant[key])
    return overlaid(values, {})


def _without(members: str, member: str) -> str:
    return joined(set(items(members)) - {member})


def _spare_implied_coordinators(draft: Draft) -> None:
    """Do not name an account's users as coordinators where an undeclared UsersAreCoords makes them that.

    Exports from before accounts had `flags` list them all, and naming them would outlast the flag.
    """
    users = users_by_account(draft.staying)
    for key, managed in draft.managed.items():
        found = draft.found[key]
        if "coordinators" in managed and "flags" not in managed and USERS_ARE_COORDS in items(found.get("flags", "")):
            implied = users[key.name].difference(items(found.get("coordinators", "")))
            draft.managed[key] = {**managed, "coordinators": joined(set(items(managed["coordinators"])) - implied)}


def _restore_references(draft: Draft) -> None:
    """Put an object that comes back into the lists that it was taken out of."""
    with_references = {key for key, entry in draft.ownership.mine.items() if entry.references}
    for key in sorted(with_references & draft.staying):
        for holder, name, member in draft.ownership.entry(key).references:
            if holder not in draft.staying or draft.ownership.holder(holder, name):
                continue
            members = draft.found[holder].get(name, "")
            # A list that has since changed its form would come to mean something else.
            if members:
                keeps_its_meaning = is_delta(members) == is_delta(member)
            else:
                keeps_its_meaning = not _narrows_empty_list(FIELDS[holder.kind][name], member)
            if keeps_its_meaning:
                draft.found[holder][name] = joined([*items(members), member])


def _narrows_empty_list(field: Field, member: str) -> bool:
    """Whether a list with only this member is narrower than the empty one, which means "all" or "the parent's"."""
    return bool(field.when_empty) and not is_delta(member)


def _hand_over_defaults(draft: Draft) -> None:
    live = draft.ownership.live
    accounts_before, accounts_after = accounts_by_user(live.objects), accounts_by_user(draft.staying)
    for key in [key for key in draft.found if key.kind == USER and key in draft.staying]:
        wckeys_before = live.objects.get(key, {}).get("wckeys", "")
        wckeys_after = draft.managed[key].get("wckeys", draft.found[key].get("wckeys", ""))
        _hand_over(draft, key, "default_account", accounts_before.get(key.name, set()), accounts_after[key.name])
        _hand_over(draft, key, "default_wckey", set(items(wckeys_before)), set(items(wckeys_after)))
        draft.found[key] = overlaid(draft.found[key], {})


def _hand_over(draft: Draft, user: Key, name: str, before: Set[str], after: Set[str]) -> None:
    """Choose one of a user's defaults, given what they can choose from before the run and after it."""
    found = draft.found[user].get(name, "")
    history = draft.ownership.entry(user).preferences.get(name, ())
    if name in draft.managed[user]:
        chosen = found or min(after, default="")  # Slurm cannot clear a default
    else:
        chosen, history = handed_over(found, history, before, after)
        now = draft.ownership.live.objects.get(user, {}).get(name, "")
        if not chosen and now in after:
            chosen = now  # a run that stopped was to take it away with the last choice, and Slurm cannot clear it
        elif chosen and now and now not in after:
            draft.notes[user].append(f"{now} goes, so {name} moves to {chosen}")
        elif chosen not in before and chosen in history[:-1]:
            draft.notes[user].append(f"{chosen} is back, so it is the {name} again")
    draft.found[user][name] = chosen
    if history:
        draft.preferences[user][name] = history


def _prune_references(draft: Draft) -> None:
    """Take what is removed on purpose out of the undeclared lists that name it. The checks refuse what is left."""
    going = {key for key, reason in draft.removed.items() if key.kind == QOS and reason != DROPPED}
    going |= {key for key in draft.removed if key.kind == USER and key not in draft.ownership.live.elsewhere}
    if not going:
        return
    for key in sorted(draft.staying - draft.ownership.ignored):
        for name, member, other in list(references(key, draft.found[key])):
            if other in going and _can_prune(draft, Reference(key, name, member)):
                draft.found[key] = overlaid(draft.found[key], {name: _without(draft.found[key][name], member)})
                draft.pruned[other].append(Reference(key, name, member))
                draft.notes[key].append(f"{other} goes, so it leaves {name}")


def _can_prune(draft: Draft, reference: Reference) -> bool:
    holder, name, member = reference
    field = FIELDS[holder.kind][name]
    if not isinstance(field.type, Names) or name in draft.managed[holder] or draft.ownership.holder(holder, name):
        return False
    is_last = draft.found[holder][name] == member
    return not (is_last and _narrows_empty_list(field, member))
