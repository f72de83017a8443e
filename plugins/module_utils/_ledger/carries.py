"""Carrying usage through the rename of an account.

When an association is deleted, Slurm gives its usage to the account above. So a run journals what each association
has before it deletes any. Once one is gone, its posting moves that amount from there to the new association, exactly
once like any other.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from .._model.cluster import RAW, Live
from .._model.objects import ACCOUNT, Key, State
from .._model.renaming import NewNames, renamed
from .._model.tree import ancestors
from .entries import USAGE, Entry
from .estimate import OwnUsage
from .journal import Amounts, Carry, Journal, Posting
from .plan import Item
from .rules import UsageRules
from .statuses import PENDING


def open_carries(journal: Journal, owner: str) -> Iterator[Item]:
    for posting in journal.postings_of(owner).values():
        if posting.carry and not posting.is_complete:
            yield Item(posting.entry.id, PENDING, posting)


def with_carries_followed(journal: Journal, owner: str, live: Live) -> Journal:
    """With where each amount lies now. One whose association is still there is read anew."""
    postings, ids = dict(journal.postings_of(owner)), set(live.ids.values())
    for entry_id, posting in list(postings.items()):
        if posting.carry is None or posting.applied:
            continue
        carry, old = posting.carry, posting.entry.target
        if carry.holders[0] == old and posting.price.number in ids:  # by its id, since its user may have been renamed
            del postings[entry_id]
        else:
            holders = tuple(key for key in carry.holders if key != old and key in live.objects)
            postings[entry_id] = _with_carry(posting, carry._replace(holders=holders))
    return journal.with_postings(owner, postings)


def with_carries(
    journal: Journal, owner: str, leaving: Mapping[Key, Key], rules: UsageRules, shares: Mapping[Key, Amounts]
) -> Journal:
    """`leaving` has the associations and accounts that a plan removes, each with its successor."""
    postings, live = dict(journal.postings_of(owner)), rules.live.objects
    own_usage = OwnUsage(shares, live)
    # After a run that stopped, an account may hold the usage of associations that are gone.
    promised: defaultdict[tuple[Key, str], float] = defaultdict(float)
    for posting in postings.values():
        if posting.carry and not posting.applied:
            holder = posting.carry.holders[0]
            for name, amount in rules.left_of(posting.price, holder).items():
                promised[holder, name] -= amount
    for old, new in sorted(leaving.items()):
        amounts = {name: amount - promised[old, name] for name, amount in own_usage.of(old).items()}
        if amounts := {name: amount for name, amount in amounts.items() if amount >= 1}:
            number = 1 + sum(bool(one.carry) and one.entry.target == old for one in postings.values())
            entry = Entry(f"usage of {old} ({number})", f"{old.name} is renamed to {new.name}", USAGE, 1, target=old)
            arithmetic = (f"raw usage {amounts.get(RAW, 0):.0f}",)
            carry = Carry(amounts, new, (old, *ancestors(live, old)))
            postings[entry.id] = _with_carry(Posting(entry, rules.booking({old: amounts}), arithmetic), carry)
    return journal.with_postings(owner, postings)


def with_gone_successors_replaced(journal: Journal, owner: str, objects: State, names: NewNames) -> Journal:
    """Usage follows a further rename. That of an association which is dropped goes to its account, or else stays."""
    postings = dict(journal.postings_of(owner))
    for entry_id, posting in postings.items():
        carry = posting.carry
        if carry and not posting.applied and carry.to not in objects:
            new = renamed(carry.to, names)
            to = next((key for key in (new, Key(ACCOUNT, new.name)) if key in objects), carry.holders[0])
            postings[entry_id] = _with_carry(posting, carry._replace(to=to))
    return journal.with_postings(owner, postings)


def _with_carry(posting: Posting, carry: Carry) -> Posting:
    lines = {carry.to: carry.amounts, carry.holders[0]: {name: -amount for name, amount in carry.amounts.items()}}
    if carry.to == carry.holders[0]:
        lines = {carry.to: {}}
    return replace(posting, price=posting.price._replace(lines=lines), carry=carry)
