"""The order of the changes. Each step is tried on a copy of the state, so that Slurm has no reason to refuse it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from .._kinds.registry import FIELDS, initial
from .._model.cluster import Facts, Live
from .._model.objects import (
    ACCOUNT,
    ASSOCIATION,
    NORMAL,
    PARKING,
    QOS,
    ROOT,
    USER,
    Key,
    State,
    Values,
    differing,
    is_delta,
    overlaid,
)
from .._model.releases import (
    ASSOCIATIONS_HAVE_LINEAGES,
    DEFAULT_ASSOCIATION_CANNOT_BE_DELETED,
    RUN_MINUTES_LIMITS_GET_MIXED_UP,
)
from .._model.steps import Create, Delete, Modify, Stage, Step
from .._model.tree import Access, access_of, ancestors, children_of, parent_of
from .._model.tres import amounts, canonical
from .._model.values import items, joined
from .target import Target

_USUAL_NAME = re.compile(r"[A-Za-z0-9_.@-]+")
_NO_LIMIT = 2**40
_ACCESS_FIELDS = frozenset({"qos", "default_qos", "parent"})
# `add` gives an account's flags to its association but not to an old row, or the reverse. `load` knows none.
_SET_AFTER_CREATION = {QOS: ("preempt",), ACCOUNT: ("coordinators", "flags"), ASSOCIATION: ()}


@dataclass(frozen=True)
class Ordered:
    """slurm.conf changes between `additions` and `late`, which has the settings that are unsafe without a hook."""

    additions: Stage
    late: Stage
    removals: Stage
    qos_removals: Stage
    passed: Mapping[Key, Mapping[str, tuple[str, ...]]]  # each value that a field has on the way

    @property
    def stages(self) -> tuple[Stage, ...]:
        return self.additions, self.late, self.removals, self.qos_removals


def ordered(live: Live, target: Target, facts: Facts, late: Collection[tuple[Key, str]] = ()) -> Ordered:
    walk = _Walk(live, target, facts)
    held_back = {key: overlaid(walk.goal[key], {name: live.objects.get(key, {}).get(name, "")}) for key, name in late}
    walk.goal = {**target.objects, **held_back}
    additions = walk.stage(walk.disarm, walk.qos, walk.accounts, walk.associations, walk.users)
    walk.goal = target.objects
    last = walk.stage(walk.qos)
    removals = walk.stage(walk.remove_associations, walk.remove_accounts)
    return Ordered(additions, last, removals, walk.stage(walk.remove_qos), walk.passed)


class _Walk:
    def __init__(self, live: Live, target: Target, facts: Facts) -> None:
        self.live = live
        self.target = target
        self.goal = target.objects
        self.facts = facts
        self.state = dict(live.objects)
        self.children = children_of(live.objects)
        self.passed: defaultdict[Key, dict[str, tuple[str, ...]]] = defaultdict(dict)
        self.steps: list[Step] = []
        self.touched: set[Key] = set()

    def stage(self, *parts: Callable[[], None]) -> Stage:
        self.steps, self.touched = [], set()
        for part in parts:
            part()
        return Stage(tuple(self.steps), {key: self.state.get(key) for key in sorted(self.touched)})

    def disarm(self) -> None:
        """A QOS that is to go outlasts the hook which protects its jobs from each other."""
        going = self._of(QOS, self.target.removed)
        self._modify(
            {key: {"preempt_mode": ""} for key in going if "within" in self.state[key].get("preempt_mode", "")}
        )

    def qos(self) -> None:
        keys = self._of(QOS, self.goal)
        self._create({key: self.goal[key] for key in keys if key not in self.state})
        patches = self._patches(keys)
        changed = [key for key, patch in patches.items() if patch.pop("preempt", None) is not None]
        self._make_room_for_merged_fields(patches)
        self._modify(patches)
        self._preempt_lists(changed)

    def _preempt_lists(self, changed: list[Key]) -> None:
        """Write these lists and all that they lead to, lowest first, so that no write meets a cycle.

        The unchanged ones are written too: once a list has been emptied or had a member taken out, slurmdbd reports a
        cycle for each list that leads to it, until it is written anew.
        """
        heights: dict[Key, int] = {}

        def height(key: Key) -> int:
            if key not in heights:
                below = [height(Key(QOS, name)) for name in self._preempts(self.goal, key)]
                heights[key] = 1 + max(below, default=0)
            return heights[key]

        tallest = max(map(height, changed), default=0)
        self._modify({key: {"preempt": ""} for key in changed if heights[key] == 1})
        for level in range(1, tallest + 1) if tallest > 1 else ():
            keys = [key for key in heights if heights[key] == level and (level > 1 or key in self.live.objects)]
            self._modify({key: {"preempt": self.goal[key].get("preempt", "")} for key in keys}, even_if_equal=True)

    def accounts(self) -> None:
        levels: defaultdict[int, list[Key]] = defaultdict(list)
        for key in self._of(ACCOUNT, self.goal):
            levels[len(ancestors(self.goal, key))].append(key)
        for depth in sorted(levels):
            keys = levels[depth]
            self._create({key: self.goal[key] for key in keys if key not in self.state})
            for key, patch in self._patches(keys).items():
                if "parent" in patch:
                    self._set_aside_below(key)
                    self._change_access({key: {"parent": patch["parent"]}})
            self._converge(keys)

    def _set_aside_below(self, top: Key) -> None:
        """A move gives a new path only to what is directly below, and Slurm later deletes by the stale ones.

        So the accounts below go to the root first, lowest first and with the QOS that they have, and come back after.
        """
        if not ASSOCIATIONS_HAVE_LINEAGES.holds_on(self.facts.version):
            return
        for key in sorted(child for child in self.children[top] if child.kind == ACCOUNT and self.children[child]):
            self._set_aside_below(key)
            access = access_of(self.state, key)
            if access.allowed and access != access_of(self.state, ROOT).below(self.state[key]):
                self._change_access({key: {"qos": joined(access.allowed), "default_qos": access.default}})
            self._change_access({key: {"parent": ROOT.name}})

    def associations(self) -> None:
        keys = self._of(ASSOCIATION, self.goal)
        new = [key for key in keys if key not in self.state]
        # A new user gets the account of their first association as their default.
        first = {
            key.user: key
            for key in reversed(new)
            if Key(USER, key.user) not in self.state and self.goal[Key(USER, key.user)]["default_account"] == key.name
        }
        self._create({key: self.goal[key] for key in sorted(first.values())})
        self._create({key: self.goal[key] for key in new if key not in self.state})
        self._converge(keys)

    def users(self) -> None:
        patches = self._patches(self._of(USER, self.goal))
        for key in self._of(USER, self.target.removed):
            if key in self.live.elsewhere:  # their row stays
                patches[key] = {name: self.target.found[key].get(name, "") for name in ("admin_level", "wckeys")}
                if self.state[key].get("default_wckey") not in items(patches[key]["wckeys"]):
                    patches[key]["default_wckey"] = min(items(patches[key]["wckeys"]), default="")
            elif key in self.target.keep_rows:  # their row stays, and must give them no rights
                patches[key] = {"admin_level": "", "wckeys": "", "default_wckey": ""}
        self._modify(patches)
        accounts = {key: self.goal[key] for key in self._of(ACCOUNT, self.goal)}
        self._modify({key: {"coordinators": values.get("coordinators", "")} for key, values in accounts.items()})

    def remove_associations(self) -> None:
        shared = [name for name, field in FIELDS[ACCOUNT].items() if field.shared]
        found = {key: overlaid(self.target.found[key], {}) for key in self._of(ACCOUNT, self.target.keep_rows)}
        self._modify({key: {name: values.get(name, "") for name in shared} for key, values in found.items()})
        # A deleted row that has job history keeps its flags, and would come back with them.
        self._modify({key: {"flags": ""} for key in self._of(ACCOUNT, self.target.removed) if key not in found})
        keys = [key for key in self._of(ASSOCIATION, self.target.removed) if Key(USER, key.user) in self.goal]
        marked = set(filter(self._is_marked, keys))
        defaults = {Key(USER, key.user): {"default_account": key.name} for key in sorted(marked)}
        parked = [key for key in keys if key.name == PARKING.name]
        if defaults and DEFAULT_ASSOCIATION_CANNOT_BE_DELETED.holds_on(self.facts.version):
            spots = [Key(ASSOCIATION, PARKING.name, key.name) for key in defaults]
            self._create({PARKING: {"parent": "root", "max_submit_jobs": "0"}} if PARKING not in self.state else {})
            self._create({key: {} for key in spots if key not in self.state})
            self._modify({key: {"default_account": PARKING.name} for key in defaults})
            parked = sorted({*parked, *spots})
        self._remove_users_but_not_rows()
        # sacctmgr drops a user's row with their last association, but not if it cannot make out their name.
        users = [key for key in self._of(USER, self.target.removed) if key not in self.target.keep_rows]
        self._delete([key for key in users if not _USUAL_NAME.fullmatch(key.name) and key not in self.live.elsewhere])
        # Slurm refuses a command that deletes associations with and without the mark, even of users who go.
        leaving = [key for key in self._of(ASSOCIATION, self.state) if Key(USER, key.user) not in self.goal]
        unmarked = [key for key in keys if key not in marked and key.name != PARKING.name]
        self._delete([*unmarked, *(key for key in leaving if key not in self.live.defaults)])
        self._delete(sorted(marked))
        for user in defaults if not DEFAULT_ASSOCIATION_CANNOT_BE_DELETED.holds_on(self.facts.version) else ():
            self._put(user, overlaid(self.state[user], {"default_account": ""}))  # it may have gone with the mark
        self._modify(defaults)
        self._delete(parked)
        self._delete([key for key in users if key in self.state], keep_rows=True)

    def _remove_users_but_not_rows(self) -> None:
        going = [key for key in self._of(ASSOCIATION, self.state) if Key(USER, key.user) in self.target.keep_rows]
        self._delete([key for key in going if key not in self.live.defaults], keep_rows=True)
        self._delete([key for key in going if key in self.live.defaults], keep_rows=True)

    def remove_accounts(self) -> None:
        levels: defaultdict[tuple[int, bool], list[Key]] = defaultdict(list)
        for key in self._of(ACCOUNT, self.state):
            if key not in self.goal:
                levels[len(ancestors(self.state, key)), key in self.target.keep_rows].append(key)
        for level in sorted(levels, reverse=True):
            self._delete(levels[level], keep_rows=level[1])

    def remove_qos(self) -> None:
        keys = self._of(QOS, self.target.removed)
        going = {key.name for key in keys}
        self._modify({key: {"preempt": ""} for key in keys if self._preempts(self.state, key) & going})
        self._delete(keys)

    @staticmethod
    def _of(kind: str, keys: Iterable[Key]) -> list[Key]:
        return sorted(key for key in keys if key.kind == kind)

    @staticmethod
    def _preempts(state: State, key: Key) -> set[str]:
        return set(items(state[key].get("preempt", "")))

    def _patches(self, keys: Iterable[Key]) -> dict[Key, dict[str, str]]:
        return {key: differing(self.state[key], self.goal[key]) for key in keys if self.state[key] != self.goal[key]}

    def _make_room_for_merged_fields(self, patches: Mapping[Key, dict[str, str]]) -> None:
        """Old releases skip a field with `merges_with` if its new value is the other's old one, so that steps aside."""
        detours = {}
        for key, patch in patches.items() if RUN_MINUTES_LIMITS_GET_MIXED_UP.holds_on(self.facts.version) else ():
            for name in list(patch):
                other = FIELDS[QOS][name].merges_with
                if other and patch[name] == self.state[key].get(other, ""):
                    counts = amounts(patch[name])
                    detours[key] = {other: canonical({**counts, "cpu": counts.get("cpu", _NO_LIMIT) + 1})}
                    patch[other] = self.goal[key].get(other, "")
        self._modify(detours)

    def _is_marked(self, key: Key) -> bool:
        """Setting a default account marks every association that the user then has in it."""
        user = Key(USER, key.user)
        moved = "default_account" in self.passed.get(user, {})
        return self.goal[user].get("default_account") == key.name and (moved or key in self.live.defaults)

    def _converge(self, keys: list[Key]) -> None:
        """Give accounts or associations, of which none is below another, their final values."""
        # Slurm adds a delta to what is there, so a list or a delta that must not stay is cleared first.
        resets = {}
        for key, patch in self._patches(keys).items():
            old, new = self.state[key].get("qos", ""), patch.get("qos", "")
            if is_delta(new) and not set(items(old)) <= set(items(new)):
                resets[key] = {"qos": "", "default_qos": ""}
        self._change_access(resets)
        patches = self._patches(keys)
        for patch in patches.values():
            patch.pop("coordinators", None)
        self._change_access(patches)

    def _change_access(self, patches: Mapping[Key, Values]) -> None:
        """Modify, after pinning the QOS list of each association that would lose its default QOS for a moment."""
        pins: dict[Key, Values] = {}
        for top, patch in patches.items():
            if top.kind != ACCOUNT or _ACCESS_FIELDS.isdisjoint(patch):
                continue
            values: Values = overlaid(self.state[top], patch)
            above = access_of(self.state, parent_of({top: values}, top))
            pending = [(top, values, access_of(self.state, parent_of(self.state, top)), above)]
            while pending:
                key, values, old_above, new_above = pending.pop()
                old, new = old_above.below(self.state[key]), new_above.below(values)
                if _unusable(new) and not _unusable(old) and (key != top or "parent" in patch):
                    pins[key] = self._pin(key, old_above, new_above)
                    new = new_above.below(overlaid(values, pins[key]))
                pending += [(child, self.state[child], old, new) for child in self.children[key]]
        self._modify(pins)
        self._modify(patches)

    def _pin(self, key: Key, old_above: Access, new_above: Access) -> Values:
        """Values of its own with which an association works under its parent both before and after a step."""
        if key.kind == ASSOCIATION and key in self.goal:
            final = self.goal[key]
            if not is_delta(final.get("qos", "")) and not any(
                _unusable(a.below(final)) for a in (old_above, new_above)
            ):
                return {name: final.get(name, "") for name in ("qos", "default_qos")}
        default = new_above.below(self.state[key]).default
        return {"qos": joined({*old_above.below(self.state[key]).allowed, *items(default)})}

    def _create(self, objects: Mapping[Key, Values]) -> None:
        sent = {}
        for key, values in objects.items():
            usual = initial(key, values.get("parent", "root"))
            if key == NORMAL:
                usual["description"] = NORMAL.name  # sacctmgr does not give it the one that slurmdbd does
            row = self.live.dormant.get(key)  # adding an account to a cluster does not change its row
            skipped = {name for name, field in FIELDS[key.kind].items() if field.shared and row is not None}
            sent[key] = {
                name: value
                for name, value in values.items()
                if name not in skipped
                and name not in _SET_AFTER_CREATION[key.kind]
                and (value != usual.get(name) or name == "parent")
            }
            from_row = {name: (row or {}).get(name, "") for name in skipped if name != "flags"}
            self._put(key, overlaid(usual, {**sent[key], **from_row}))
            user = Key(USER, key.user)
            if key.kind == ASSOCIATION and user not in self.state:
                self._put(user, overlaid(self.live.dormant.get(user, {}), {"default_account": key.name}))
        if sent:
            self.steps.append(Create(sent))

    def _modify(self, patches: Mapping[Key, Values], even_if_equal: bool = False) -> None:
        needed = {}
        for key, patch in sorted(patches.items()):
            rest = {
                name: value for name, value in patch.items() if even_if_equal or self.state[key].get(name, "") != value
            }
            if rest:
                needed[key] = rest
        if needed:
            self.steps.append(Modify(needed, {key: self.state[key] for key in needed}))
        for key, patch in needed.items():
            self._put(key, overlaid(self.state[key], patch))

    def _delete(self, keys: list[Key], keep_rows: bool = False) -> None:
        if not keys:
            return
        self.steps.append(Delete(tuple(keys), keep_rows))
        # A user takes their associations along, and goes with their last one.
        users = {key.name for key in keys if key.kind == USER}
        gone = {*keys, *(key for key in self.state if key.user in users)}
        remaining = {key.user for key in self.state if key not in gone}
        gone.update([Key(USER, key.user) for key in gone if key.user and key.user not in remaining])
        self.touched |= gone
        for key in gone:
            del self.state[key]

    def _put(self, key: Key, values: Values) -> None:
        old = self.state.get(key)
        for name, value in differing(old or {}, values).items():
            self.passed[key][name] = (*self.passed[key].get(name, ((old or {}).get(name, ""),)), value)
        parent = parent_of(self.state, key)
        if parent and old is not None:
            self.children[parent].discard(key)
        self.state[key] = values
        self.touched.add(key)
        parent = parent_of(self.state, key)
        if parent:
            self.children[parent].add(key)


def _unusable(access: Access) -> bool:
    return access.stranded or not access.allowed
