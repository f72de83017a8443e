"""The steps that create and change accounts, associations and users."""

from __future__ import annotations

from collections import defaultdict

from .._model.cluster import Facts
from .._model.objects import ACCOUNT, ASSOCIATION, ROOT, USER, Key, State, Values, is_delta, overlaid
from .._model.releases import ASSOCIATIONS_HAVE_LINEAGES
from .._model.tree import ACCESS_FIELDS, Access, access_of, ancestors, parent_of
from .._model.values import items, joined
from .target import Target
from .walk import Walk, of_kind


def converge_accounts(walk: Walk, goal: State, facts: Facts) -> None:
    """One level of the tree at a time, from the root down."""
    levels: defaultdict[int, list[Key]] = defaultdict(list)
    for key in of_kind(ACCOUNT, goal):
        levels[len(ancestors(goal, key))].append(key)
    for __, keys in sorted(levels.items()):
        walk.create_missing(goal, keys)
        for key, patch in walk.patches_towards(goal, keys).items():
            if "parent" in patch:
                if ASSOCIATIONS_HAVE_LINEAGES.holds_on(facts.version):
                    _set_aside_below(walk, goal, key)
                _modify_keeping_access(walk, goal, {key: {"parent": patch["parent"]}})
        _give_final_values(walk, goal, keys)


def converge_associations(walk: Walk, goal: State) -> None:
    keys = of_kind(ASSOCIATION, goal)
    new = [key for key in keys if key not in walk.state]
    # A new user gets the account of their first association as their default.
    first: dict[str, Key] = {}
    for key in new:
        user = Key(USER, key.user)
        if user not in walk.state and goal[user]["default_account"] == key.name:
            first.setdefault(key.user, key)
    walk.create_missing(goal, first.values())
    walk.create_missing(goal, new)
    _give_final_values(walk, goal, keys)


def converge_users(walk: Walk, target: Target) -> None:
    """Also prepares the rows of removed users that stay in slurmdbd."""
    patches = walk.patches_towards(target.objects, of_kind(USER, target.objects))
    for key in of_kind(USER, target.removed):
        if key in walk.live.elsewhere:  # another cluster goes on with the row, so it gets back what was found
            patch = {name: target.found[key].get(name, "") for name in ("admin_level", "wckeys")}
            wckeys = items(patch["wckeys"])
            if walk.state[key].get("default_wckey") not in wckeys:
                patch["default_wckey"] = min(wckeys, default="")
            patches[key] = patch
        elif key in target.keep_rows:  # the row must give them no rights
            patches[key] = {"admin_level": "", "wckeys": "", "default_wckey": ""}
    walk.modify(patches)


def converge_coordinators(walk: Walk, goal: State) -> None:
    """This comes last, once the users exist."""
    walk.modify({key: {"coordinators": goal[key].get("coordinators", "")} for key in of_kind(ACCOUNT, goal)})


def _set_aside_below(walk: Walk, goal: State, top: Key) -> None:
    """A move gives a new path only to what is directly below, and Slurm later deletes by the stale ones.

    So the accounts below go to the root first, lowest first and with the QOS that they have, and come back after.
    """
    with_children = [key for key in of_kind(ACCOUNT, walk.children[top]) if walk.children[key]]
    for key in with_children:
        _set_aside_below(walk, goal, key)
        access = access_of(walk.state, key)
        under_root = access_of(walk.state, ROOT).below(walk.state[key])
        if access.allowed and access != under_root:
            _modify_keeping_access(walk, goal, {key: {"qos": joined(access.allowed), "default_qos": access.default}})
        _modify_keeping_access(walk, goal, {key: {"parent": ROOT.name}})


def _give_final_values(walk: Walk, goal: State, keys: list[Key]) -> None:
    """For accounts or associations of which none is below another."""
    # Slurm adds a delta to what is there, so a list or a delta that must not stay is cleared first.
    resets = {}
    for key, patch in walk.patches_towards(goal, keys).items():
        old, new = walk.state[key].get("qos", ""), patch.get("qos", "")
        if is_delta(new) and not set(items(old)) <= set(items(new)):
            resets[key] = {"qos": "", "default_qos": ""}
    _modify_keeping_access(walk, goal, resets)
    patches = walk.patches_towards(goal, keys)
    for patch in patches.values():
        patch.pop("coordinators", None)
    _modify_keeping_access(walk, goal, patches)


def _modify_keeping_access(walk: Walk, goal: State, patches: State) -> None:
    """Modify, after pinning the QOS list of each association that would lose its default QOS for a moment."""
    pins: dict[Key, Values] = {}
    for key, patch in patches.items():
        if key.kind == ACCOUNT and not patch.keys().isdisjoint(ACCESS_FIELDS):
            pins.update(_pins_for(walk, goal, key, patch))
    walk.modify(pins)
    walk.modify(patches)


def _pins_for(walk: Walk, goal: State, account: Key, patch: Values) -> dict[Key, Values]:
    """The pins that an account and all below it need, so that they stay usable when the account gets a patch."""
    patched = overlaid(walk.state[account], patch)
    old_parent, new_parent = parent_of(walk.state, account), parent_of({account: patched}, account)
    pins = {}
    # Each object still to look at, with the access of its parent before the patch and after it.
    pending = [(account, access_of(walk.state, old_parent), access_of(walk.state, new_parent))]
    while pending:
        key, above_before, above_after = pending.pop()
        values = patched if key == account else walk.state[key]
        before, after = above_before.below(walk.state[key]), above_after.below(values)
        can_be_pinned = key != account or "parent" in patch
        if can_be_pinned and before.is_usable and not after.is_usable:
            pins[key] = _pin(key, walk.state[key], goal, above_before, above_after)
            after = above_after.below(overlaid(values, pins[key]))
        pending += [(child, before, after) for child in walk.children[key]]
    return pins


def _pin(key: Key, values: Values, goal: State, above_before: Access, above_after: Access) -> Values:
    """Values of its own with which an association works under its parent both before and after a step."""
    if key.kind == ASSOCIATION and key in goal:
        final = goal[key]
        final_works = above_before.below(final).is_usable and above_after.below(final).is_usable
        if final_works and not is_delta(final.get("qos", "")):
            return {name: final.get(name, "") for name in ("qos", "default_qos")}
    allowed_before = above_before.below(values).allowed
    default_after = above_after.below(values).default
    return {"qos": joined({*allowed_before, *items(default_after)})}
