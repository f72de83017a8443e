"""What a plan will do to fairshare, and what a replay needs of it. Neither has a part in the plan or its id."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence

from .._ledger.audit import renamed_accounts
from .._ledger.journal import ASSOC_USAGE
from .._ledger.preview import LedgerPreview
from .._limits.effective import Effective
from .._model.cluster import RAW
from .._model.errors import PolicyError
from .._model.objects import ACCOUNT, ASSOCIATION, Key, State
from .._model.packing import packed, packed_text
from .._model.renaming import NewNames
from .._model.values import items
from .._model.view import FAIRSHARE, View
from .._plan.change import CREATE, REMOVE, Change


def packed_forecast(
    changes: Sequence[Change], after: State, names: NewNames, ledger: LedgerPreview | None, view: View
) -> str:
    """`view` is as it was read. Empty if nothing changes that fairshare depends on."""
    added = _added_usage(ledger)
    if not any(added.values()) and not any(map(_moves_the_tree, changes)):
        return ""
    from .._limits.fairshare.forecast import Move, forecast, not_modelled  # most runs need not compile it

    try:
        why_not = not_modelled(view.facts)
        shown = {} if why_not else view.ask(FAIRSHARE)
    except PolicyError as error:  # that must not keep a change from being made
        why_not = str(error)
    if why_not:
        return packed_text(json.dumps({"note": f"There is no forecast. {why_not}", "tree": []}))
    move = Move(view.live.objects, after, names, added, restarts=bool(ledger and ledger.restarts))
    return packed_text(json.dumps(forecast(move, shown, view.facts)))


def _moves_the_tree(change: Change) -> bool:
    if change.key.kind not in (ACCOUNT, ASSOCIATION) or not change.writes:
        return False
    return change.action in (CREATE, REMOVE) or any(name in change.after for name in ("fairshare", "parent"))


def _added_usage(ledger: LedgerPreview | None) -> dict[Key, float]:
    added: defaultdict[Key, float] = defaultdict(float)
    if ledger and ledger.estimate:
        for lines in ledger.estimate.by_file[ASSOC_USAGE].asked.values():
            for key, amounts in lines.items():
                added[key] += amounts.get(RAW, 0)
    return added


def packed_sides(before: Effective, after: Effective, names: NewNames, has_features: bool, view: View) -> str:
    """The control node replays, since the controller has no memory to spare for a month of jobs."""
    from .._limits.replay.sides import Sides
    from .withheld import facts_without_secrets

    members, groups = after.members, None
    if members:
        lists = (values.get("allow_groups", "") for one in (before, after) for values in one.partitions.values())
        groups = {group: sorted(members(group)) for names in lists for group in items(names)}
    facts = facts_without_secrets(view.facts)
    return packed(Sides(before.state, after.state, facts, names, renamed_accounts(view.record), groups, has_features))
